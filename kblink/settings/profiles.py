"""Where the other profiles differ from the defaults."""

from typing import Any

_ONE_PASS = {"skipgram.window": 5, "skipgram.epochs": 1, "skipgram.learning_rate": 0.05}

PROFILES: dict[str, dict[str, Any]] = {
    "fast": {
        "recognition": "loose",
        "walks.max_tokens": 3_000_000,
        **_ONE_PASS,
        "retrofit": 0.0,
        "ms_lstm.enabled": False,
        "adaptation.enabled": False,
        "linking.pretrained": False,
        "linking.coherence": False,
    },
    "accurate": {"encoder_size": "large", "reranker.enabled": True},
    "paper": {
        "recognition": "names",
        "adaptation.enabled": False,
        "carry_over": 0.0,
        "hub_discount": 0.0,
        "walks.lambda": 1.0,
        "walks.max_tokens": 0,
        **_ONE_PASS,
        "retrofit": 0.0,
        "skipgram.batched": False,
        "ms_lstm.warm_start": False,
        "ms_lstm.max_steps": 0,
        "ms_lstm.word_dropout": 0.0,
        "ms_lstm.decay": False,
        "ms_lstm.normalise": False,
        "linking.priors": False,
        "linking.similarities": False,
        "linking.pretrained": False,
        "linking.coherence": False,
    },
}
