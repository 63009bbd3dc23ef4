"""One way to train on the inputs: their split, and the crops and backgrounds for the stumps."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from cascade.data.backgrounds import Backgrounds
from cascade.data.inputs import Inputs, cache_room
from cascade.data.positives import cut_crops
from cascade.data.scene import trim_cache
from cascade.data.value import TrainingData
from cascade.data.window import choose_window
from cascade.detection.channel import mixed
from cascade.evaluation.result import Method
from cascade.model.refiner import MAX_NAME_LENGTH
from cascade.model.value import Cascade, Channel
from cascade.progress import Note, Progress
from cascade.training.options import Options
from cascade.training.positives.mirror import mirror_is_harmless
from cascade.training.split import split
from cascade.training.stage_loop import State, grow
from cascade.training.stage_trainer import model_without_stages
from cascade.training.validation.validate import image_hashes, object_sizes
from cascade.units import Size

IDLE_PIXELS = 16 << 20  # of pictures that are not mined, this much stays decoded for validation


class Machine(NamedTuple):
    """None of these changes the model."""

    device: str
    threads: int
    memory: int | None

    @property
    def method(self) -> Method:
        """Validation is too short to repay a GPU's start-up, unless one was asked for."""
        return Method(device="cpu" if self.device == "auto" else self.device, threads=self.threads)


def window_of(inputs: Inputs, options: Options) -> Size:
    if options.size or any(scene.from_vec for scene in inputs.positives):
        return inputs.window
    return choose_window(inputs.object_sizes, options.window_area)


class Job:
    """Splits the inputs, and then cuts what the stumps learn from. `how` is passed to `split`."""

    def __init__(
        self,
        inputs: Inputs,
        options: Options,
        channel: Channel | None,
        machine: Machine,
        progress: Progress,
        **how: Any,
    ) -> None:
        self.options, self.channel, self.machine = options, channel, machine
        self.inputs = inputs = inputs._replace(window=window_of(inputs, options))
        self.split = split(inputs, options, progress, **how)
        objects, mined = self.split.objects, self.split.mined
        if channel:
            seen = cache(lambda scene: scene.seen_through(partial(mixed, channel=channel)))
            objects = [each._replace(scene=seen(each.scene)) for each in objects]
            mined = list(map(seen, mined))
        crops = cut_crops(objects, inputs.window, machine.threads, progress)
        backgrounds = Backgrounds(mined, cache_room(machine.memory))
        self.data = TrainingData(crops, backgrounds, inputs.window, self.split.folds)
        in_use, everything = set(mined), inputs.validation + inputs.backgrounds + inputs.positives
        trim_cache((scene for scene in everything if scene not in in_use), IDLE_PIXELS)

    @cached_property
    def mirror(self) -> bool:
        """Whether the stumps learn mirror images too."""
        options = self.options
        if options.mirror != "auto" or options.positives == "objects":
            return options.mirror is True
        margin = model_without_stages(self.data, options).margin
        return mirror_is_harmless(self.data, margin, options.seed, self.machine.threads)

    @property
    def has_scenes(self) -> bool:
        """Whether most of the objects lie in labelled scenes."""
        in_scenes = sum(len(scene.objects) for scene in self.split.scenes if not scene.is_crop)
        return 2 * in_scenes >= sum(len(scene.objects) for scene in self.split.scenes)

    def grow(
        self, progress: Progress, start: State | None = None, networks_follow: bool = False
    ) -> Iterator[State]:
        if self.options.mirror == "auto" and self.options.positives == "copies":
            said = "yes, objects look alike both ways" if self.mirror else "no; --mirror adds them"
            progress(Note(f"Mirror images: {said}"))
        options = replace(self.options, mirror=self.mirror)
        how, thrifty = self.machine._asdict(), networks_follow and self.has_scenes
        return grow(self.data, options, progress, start, thrifty=thrifty, **how)

    @property
    def is_judged(self) -> bool:
        """The recipe of opencv_traincascade measures nothing, unless it is given scenes to."""
        return self.options.validation == "held out" or self.split.held.kind == "given"

    def runnable(self, stages: Cascade) -> Cascade:
        """The stages with what a scan must know besides."""
        classes, scenes = self.inputs.classes, self.split.scenes
        name = classes[0] if len(classes) == 1 and len(classes[0]) <= MAX_NAME_LENGTH else None
        model = replace(stages, channel=self.channel, class_name=name)
        if not self.is_judged:
            return model
        return replace(model, sizes=object_sizes(scenes, model), image_hashes=image_hashes(scenes))
