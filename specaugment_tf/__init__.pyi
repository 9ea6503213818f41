from .augment.by_hand import band_gain, freq_warp, time_warp
from .augment.draws import Draw, draw, spec_augment
from .data.audio import read_audio
from .data.augment import augment_dataset, mapper
from .data.batches import make_batches
from .data.measure import feature_statistics
from .data.pipelines import audio_batches, record_batches
from .data.prepare import prepare_records
from .data.record_reader import read_records
from .data.records import read_manifest
from .data.utterances import read_utterances
from .front_end import Framing, FrontEnd
from .image.image_warp import sparse_image_warp
from .layers.augmentations import (
    BandGain,
    FrequencyMasking,
    FrequencyWarp,
    RandSpecAugment,
    SpecAugment,
    TimeMasking,
    TimeWarp,
)
from .layers.front_ends import STFT, LogMelSpectrogram
from .layers.normalization import GlobalNormalization, UtteranceNormalization
from .layers.warm_up import WarmUp
from .operation import Operation
from .plot import example_audio, preview
from .policy import Policy, RandPolicy
from .spectral.log_mel import log_mel
from .spectral.normalization import normalize
from .statistics import Statistics

__version__: str

__all__ = [
    "STFT",
    "BandGain",
    "Draw",
    "Framing",
    "FrequencyMasking",
    "FrequencyWarp",
    "FrontEnd",
    "GlobalNormalization",
    "LogMelSpectrogram",
    "Operation",
    "Policy",
    "RandPolicy",
    "RandSpecAugment",
    "SpecAugment",
    "Statistics",
    "TimeMasking",
    "TimeWarp",
    "UtteranceNormalization",
    "WarmUp",
    "audio_batches",
    "augment_dataset",
    "band_gain",
    "draw",
    "example_audio",
    "feature_statistics",
    "freq_warp",
    "log_mel",
    "make_batches",
    "mapper",
    "normalize",
    "prepare_records",
    "preview",
    "read_audio",
    "read_manifest",
    "read_records",
    "read_utterances",
    "record_batches",
    "sparse_image_warp",
    "spec_augment",
    "time_warp",
]
