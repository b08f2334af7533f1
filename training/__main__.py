"""Train the end-of-turn model, write it into the package, and print how it does on unseen groups and speakers."""

import argparse
import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from antiphon.models.end_of_turn import HybridTurnDetector
from antiphon.models.end_of_turn.model import FUSION_FILE, WORDING_FILE, load_wording
from antiphon.models.end_of_turn.wording import WordingModel
from benchmarks.turn_simulator import simulate, summarise
from training.dialogue import is_held_out, read_rows
from training.fusion import Example, fit_fusion, read_examples
from training.recordings import detect, read_turns
from training.wording import fit_wording

_FOLDS = 8


def score_wording(model: WordingModel, dialogue: Path) -> dict[str, float]:
    """AUC on the held-out groups, by source."""
    scored = defaultdict(list)
    for row in filter(is_held_out, read_rows(dialogue / "turn_ends.jsonl.gz")):
        pair = (row["label"] == "end", model.log_odds(row["text"]))
        scored[row["source"]].append(pair)
        if row["kind"] == "real_pause" and (row["label"] == "end" or not row["sentence_end"]):
            scored["ends against real mid-sentence pauses"].append(pair)
    return {name: round(roc_auc_score(*zip(*pairs, strict=True)), 3) for name, pairs in scored.items()}


def cross_validate(examples: list[Example], speech: Path) -> dict:
    """Each tuning speaker is judged by a model that was fitted without them."""
    turns = read_turns(speech, tuning=True)
    speakers = sorted({turn.speaker for turn in turns})
    outcomes, scored = [], defaultdict(list)
    for fold in range(_FOLDS):
        unseen = speakers[fold::_FOLDS]
        fusion = fit_fusion([example for example in examples if example.speaker not in unseen])
        theirs = [turn for turn in turns if turn.speaker in unseen]
        outcomes += simulate(HybridTurnDetector(fusion=fusion), theirs, detect([turn.line for turn in theirs]))
        for example in examples:
            if example.speaker in unseen and "wording" in example.features:
                scored["wording"].append((example.finished, example.features["wording"]))
                scored["without_words"].append((example.finished, fusion.without_words.log_odds(example.features)))
                scored["with_words"].append((example.finished, fusion.with_words.log_odds(example.features)))
    auc = {name: round(roc_auc_score(*zip(*pairs, strict=True)), 3) for name, pairs in scored.items()}
    return {"speakers": len(speakers), "auc": auc, **summarise(outcomes)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds speech/ and dialogue/")
    parser.add_argument("--keep-wording", action="store_true", help="refit only the fusion")
    arguments = parser.parse_args()
    speech, dialogue = arguments.data / "speech", arguments.data / "dialogue"
    if not (speech.is_dir() and dialogue.is_dir()):
        parser.error(f"{arguments.data} must hold the folders speech/ and dialogue/")

    if not arguments.keep_wording:
        vocabulary, weights = fit_wording(dialogue)
        np.savez_compressed(WORDING_FILE, vocabulary=vocabulary, **weights)
    wording = load_wording()
    examples = read_examples(speech, wording)
    FUSION_FILE.write_text(json.dumps(asdict(fit_fusion(examples)), indent=1) + "\n")
    print(json.dumps({"wording_auc": score_wording(wording, dialogue), "tuning": cross_validate(examples, speech)}))


if __name__ == "__main__":
    main()
