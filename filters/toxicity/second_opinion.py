"""Ask a Hugging Face classifier about the rows that the bundled one is unsure of."""

import re
import threading
from pathlib import Path

from caifeng import CaifengError
from caifeng.extras import require

TOXIC_NAMES = re.compile(r"toxic(ity)?|offensive|hate(ful)?|abus(e|ive)|unsafe|label_1|1", re.IGNORECASE)
MOST_TOKENS = 256


def fingerprint(name: str) -> list[str]:
    """What tells one classifier from another without loading it: its name, and a folder's files."""
    files = sorted(file for file in Path(name).expanduser().glob("*") if file.is_file())
    return [name, *(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)]


class SecondOpinion:
    def __init__(self, name: str, label: str | None) -> None:
        require("train", "second_opinion", "torch", "transformers")
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        source = Path(name).expanduser() if Path(name).expanduser().is_dir() else name
        try:
            self._model, loaded = AutoModelForSequenceClassification.from_pretrained(
                source, trust_remote_code=False, output_loading_info=True
            )
            self._tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(". ")
            raise CaifengError(f"{name} cannot be loaded: {cause}. Check second_opinion.") from error
        if loaded["missing_keys"]:  # they would be filled in at random
            raise CaifengError(f"{name} is not a trained text classifier. Name one in second_opinion.")
        config = self._model.config
        self._label = _toxic_label(name, config.id2label, label)
        self._exclusive = config.num_labels > 1 and config.problem_type != "multi_label_classification"
        self._lock = threading.Lock()  # a tokenizer cannot be shared between threads

    def score(self, texts: list[str], allowed: tuple[str, ...]) -> list[float]:
        """Rows go in one at a time, because a batch's padding would move their scores a little."""
        import torch

        scores = []
        for text in texts:
            for word in allowed:
                text = text.replace(word, " ")
            with self._lock, torch.inference_mode():
                tokens = self._tokenizer(text, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
                logits = self._model(**tokens).logits[0].float()
            scores.append((logits.softmax(0) if self._exclusive else logits.sigmoid())[self._label].item())
        return scores


def _toxic_label(name: str, labels: dict[int, str], wanted: str | None) -> int:
    if wanted is not None:
        matches = [number for number, label in labels.items() if label == wanted]
    elif len(labels) == 1:
        matches = list(labels)
    else:
        # A bare number says which class is toxic only where there are two.
        named = {
            number: label for number, label in labels.items() if len(labels) == 2 or not label[-1].isdigit()
        }
        matches = [number for number, label in named.items() if TOXIC_NAMES.fullmatch(label)]
    if len(matches) != 1:
        known = ", ".join(labels.values())
        raise CaifengError(f"{name} has the labels {known}. Name the toxic one in second_opinion_label.")
    return matches[0]
