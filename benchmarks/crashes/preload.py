"""Imported once by the process that workers are forked from."""

import sqlalchemy.dialects.sqlite  # noqa: F401

import benchmarks.crashes.worker  # noqa: F401
from antiphon.words.speaking.speakable import warm_up

warm_up()
