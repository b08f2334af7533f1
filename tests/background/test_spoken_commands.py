import pytest

from antiphon import Agent, Config, think, tool
from antiphon.app.background.services import Background
from antiphon.models.llama.commands import awaited_answer, command, is_command

AGENT = Agent(memory=True, tasks=[think])
TOOLS = [each.spec for each in Background(AGENT, Config()).equip(AGENT).tools]


def test_every_built_in_tool_is_kept_from_a_small_model_but_not_a_users_namesake():
    @tool
    def forget(customer: int) -> None:
        """Close an account."""

    assert all(map(is_command, TOOLS)) and not is_command(forget.spec)


@pytest.mark.parametrize(
    ("said", "name", "arguments"),
    [
        ("Hey computer, remember that the key is under the mat.", "remember", {"fact": "the key is under the mat"}),
        ("Can you remember that I like tea?", "remember", {"fact": "I like tea"}),
        ("Don't forget I like tea.", "remember", {"fact": "I like tea"}),
        ("Can you remember where the key is?", "recall", {"about": "where the key is"}),
        ("Please forget about the key.", "forget", {"fact": "the key"}),
        ("Could you look into heat pumps?", "think", {"question": "heat pumps"}),
        ("Is my research finished?", "check_tasks", {}),
        ("Stop the heat pump task.", "cancel_task", {"which": "heat pump task"}),
    ],
)
def test_an_opening_calls_its_tool(said, name, arguments):
    called, given = command(TOOLS, said)
    assert (called.name, given) == (name, arguments)


@pytest.mark.parametrize("said", ["I can't remember who wrote it.", "Forget it.", "What do you think about cats?"])
def test_chat_is_left_alone(said):
    assert command(TOOLS, said) is None


def test_a_turn_answers_a_task_only_after_its_question():
    assert awaited_answer(TOOLS, "[Give the answer to answer_task.]\n\nRed.", "Red.")[1] == {"answer": "Red"}
    assert awaited_answer(TOOLS, "Red.", "Red.") is None
