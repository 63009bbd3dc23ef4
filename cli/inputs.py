"""The options that name training data."""

import click

from .options import PATH, SIZE

pos = click.option(
    "--pos",
    type=PATH,
    metavar="PATH",
    required=True,
    multiple=True,
    help="The objects: a folder of crops, a list, an info or .vec file, labels such as YOLO, VOC "
    "or COCO, or one picture. May be repeated.",
)
neg = click.option(
    "--neg",
    type=PATH,
    metavar="PATH",
    multiple=True,
    help="Scenes without the object: a folder, a list or a video. May be repeated.",
)
size = click.option(
    "--size", type=SIZE, help="The window.  [default: the objects' shape, about 24x24 in area]"
)
