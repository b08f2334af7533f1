import pytest

from antiphon import Agent, ConfigError, tool


@tool(read_only=True)
def look() -> str:
    """Have a look."""
    return "Nothing."


@pytest.mark.parametrize(
    ("slip", "remedy"),
    [
        ({"tools": look}, "Write tools=[...]"),
        ({"vocabulary": "Oslo"}, "Write vocabulary=[...]"),
        ({"instructions": [look]}, "Give a str"),
        ({"budget": 60}, "Give a Budget"),
        ({"idle_end_s": 0}, "Write idle_end_s=None"),
        ({"route": "quick"}, "fast, standard, deep"),
    ],
)
def test_a_slip_is_named_where_the_agent_is_declared(slip, remedy):
    with pytest.raises(ConfigError) as refused:
        Agent(**slip)
    assert remedy in str(refused.value)
