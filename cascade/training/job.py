"""One way to train on the inputs: their split, and the crops and backgrounds for the stumps."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from cascade.data.backgrounds import Backgrounds
from cascade.data.inputs import DEFAULT_MEMORY, Inputs, cache_room
from cascade.data.positives import cut_crops
from cascade.data.scene import has_scenes, trim_cache, usual_side
from cascade.data.value import TrainingData
from cascade.data.window import choose_window
from cascade.detection.channel import mixed
from cascade.evaluation.result import Method
from cascade.model.networks import MAX_NAME_LENGTH
from cascade.model.value import Cascade, Channel, LbpFeature, Node, Stage, Tree
from cascade.progress import Note, Progress
from cascade.training.options import Options
from cascade.training.positives.mirror import mirror_is_harmless
from cascade.training.split import split
from cascade.training.stage_loop import State, grow
from cascade.training.stage_trainer import model_without_stages
from cascade.training.validation.validate import image_hashes, object_sizes
from cascade.units import Size

if TYPE_CHECKING:
    from cascade.training.networks.train import NetworkJob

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


def finding_nothing(model: Cascade) -> Cascade:
    """With one stage that no window passes, since cv2 loads no cascade without a stage."""
    stump = Tree((Node(LbpFeature(0, 0, 1, 1)),), (0.0, 0.0))
    return replace(model, feature="lbp", stages=(Stage(1.0, (stump,)),))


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
        return has_scenes(self.split.scenes)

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
        if has_scenes(scenes):
            model = replace(model, sizes=object_sizes(scenes, model), scene_side=usual_side(scenes))
        return replace(model, image_hashes=image_hashes(scenes))

    @cached_property
    def _networks(self) -> "NetworkJob":
        from cascade.training.networks.train import (
            NetworkJob,
        )  # a run on crops starts sooner without

        classes = self.inputs.classes if len(self.inputs.classes) > 1 else ()
        stumps = self.runnable(model_without_stages(self.data, self.options))
        room = (self.machine.memory or DEFAULT_MEMORY) // 2
        return NetworkJob(stumps, self.split, classes, self.options, room)

    @contextmanager
    def networks_beside(self, progress: Progress) -> Iterator[None]:
        """While the block trains the stumps, half of the threads start on the networks."""
        whole, (_, threads, memory) = self.machine, self.machine
        if threads == 1 or not self.has_scenes:
            yield
            return
        left = (memory or DEFAULT_MEMORY) - self._networks.sheets.n_bytes
        progress(Note(f"Networks: they start at once, on {threads // 2} of {threads} threads"))
        self.machine = whole._replace(threads=threads - threads // 2, memory=left)
        with self._networks.head_start(threads // 2):
            yield
        self.machine = whole

    def with_networks(self, stumps: Cascade, progress: Progress) -> Cascade:
        self.data.backgrounds.limit_cache(0)  # the networks need that memory
        model = self._networks.finish(stumps, self.machine.threads, progress)
        del self._networks
        return model
