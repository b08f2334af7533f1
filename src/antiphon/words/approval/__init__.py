"""What counts as a yes."""

from antiphon.words.approval.replies import Verdict, calls_it_off, judge_reply

__all__ = ["Verdict", "calls_it_off", "judge_reply"]
