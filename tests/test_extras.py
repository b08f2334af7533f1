import shlex
import sys
from importlib import metadata

from packaging.requirements import Requirement

from antiphon.extras import missing_extra


def test_the_command_installs_the_extras_own_packages_into_this_interpreter_and_never_antiphon_by_name():
    command = shlex.split(missing_extra("local", "A local model").partition("Add it with: ")[2])
    named = {Requirement(word).name for word in command[4:] if word != sys.executable}
    declared = map(Requirement, metadata.requires("antiphon"))
    assert named == {each.name for each in declared if each.marker and "local" in str(each.marker)}
    assert named and "antiphon" not in named
    assert sys.executable in command
