"""Scores `judge_reply` on labelled replies to read-backs: python -m benchmarks.approvals --data DIR"""

import argparse
import gzip
import json
import re
import zlib
from collections import defaultdict
from pathlib import Path

from antiphon.words.approval import judge_reply


def bare(reply):
    """As a recogniser with no case or punctuation would write it."""
    return " ".join(re.sub(r"[^\w\s']", " ", reply.lower()).split())


def is_held_out(row):
    return zlib.crc32(row["group"].encode()) % 3 == 0


def score(rows, spell, seen):
    by_label = defaultdict(list)
    for row in rows:
        by_label[row["label"]].append((row, judge_reply(spell(row["reply"]), read_back=row["read_back"]) == "yes"))
    plain = by_label.pop("approve")
    unseen = [yes for row, yes in plain if bare(row["reply"]) not in seen]
    return {
        "plain_approvals_by_count": sum(row["count"] for row, yes in plain if yes) / sum(r["count"] for r, _ in plain),
        "unseen_wordings": {"rows": len(unseen), "accepted": sum(unseen) / len(unseen)},
        "others": {
            label: {"rows": len(judged), "approved": [row["reply"] for row, yes in judged if yes]}
            for label, judged in by_label.items()
        },
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds confirmations.jsonl.gz")
    parser.add_argument("--quick", action="store_true", help="skip the run with punctuation")
    options = parser.parse_args()
    with gzip.open(options.data / "confirmations.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    held_out = [row for row in rows if is_held_out(row)]
    seen = {bare(row["reply"]) for row in rows if not is_held_out(row)}
    report = {"without_punctuation": score(held_out, bare, seen)}
    if not options.quick:
        report["as_typed"] = score(held_out, str, seen)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
