"""The files that the steps write, read back."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from kblink.models.k_ned.data import MentionData
from kblink.models.k_ned.encoding import Encoded
from kblink.models.k_ned.model import KNed
from kblink.models.k_ned.network import ConceptNetwork
from kblink.models.k_ned.nil import NilRule
from kblink.models.k_ned.resources import Resources
from kblink.settings.linking import Linking
from kblink.training.calibration import Calibration


def load_resources(outputs: Mapping[str, Path], data: MentionData, settings: Linking) -> Resources:
    network = entity_vectors = encoded = None
    if settings.conceptualisation:
        network = ConceptNetwork.load(outputs["concepts"] / "network.safetensors")
    if settings.entity_context:
        path = outputs["entity_context_vectors"] / "vectors.safetensors"
        entity_vectors = load_file(path)["vectors"]
    if settings.pretrained:
        encoded = Encoded.load(outputs["mention_encodings"] / "vectors.safetensors")
    return Resources(data.corpus, data.batch, data.training_set, network, entity_vectors, encoded)


def save_model(folder: Path, model: KNed, nil_rule: NilRule) -> None:
    save_file(dict(model.matcher), folder / "matcher.safetensors")
    if model.ranker:
        save_file(dict(model.ranker), folder / "ranker.safetensors")
    record = {"settings": model.settings.model_dump(), "decision": asdict(nil_rule)}
    (folder / "linker.json").write_text(json.dumps(record, indent=2))


def load_model(outputs: Mapping[str, Path], data: MentionData) -> tuple[Resources, KNed, NilRule]:
    folder = outputs["k_ned"]
    record = json.loads((folder / "linker.json").read_text())
    settings = Linking(**record["settings"])
    resources = load_resources(outputs, data, settings)
    matcher, ranker = (folder / f"{name}.safetensors" for name in ("matcher", "ranker"))
    model = KNed(settings, _doubles(matcher), _doubles(ranker) if ranker.exists() else None)
    calibration = Calibration(**record["decision"].pop("calibration"))
    nil_rule = NilRule(**record["decision"], calibration=calibration)
    return resources, model, nil_rule


def _doubles(path: Path) -> dict[str, np.ndarray]:
    return {name: values.astype(np.float64) for name, values in load_file(path).items()}
