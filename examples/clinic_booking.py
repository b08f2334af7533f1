"""A clinic's receptionist. A hook keeps a rule of the house, and a booking is undone if "stop" comes too late.

antiphon serve examples/clinic_booking.py
"""

from typing import Literal, NamedTuple, get_args

from antiphon import Agent, HookEvent, HookPoint, ToolContext, ToolError, hook, run, tool

Day = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
Time = Literal["9 am", "11 am", "2 pm", "4 pm"]


class Booking(NamedTuple):
    operation_id: str
    patient: str


diary: dict[tuple[Day, Time], Booking] = {}


@tool(read_only=True)
async def free_times(day: Day) -> str:
    """List the free appointment times on a day."""
    free = [time for time in get_args(Time) if (day, time) not in diary]
    return f"Free on {day}: {', '.join(free)}." if free else f"{day} is full."


async def find_booking(ctx: ToolContext, day: Day, time: Time) -> str | None:
    mine = diary.get((day, time)) == Booking(ctx.operation_id, ctx.principal)
    return f"Booked for {day} at {time}." if mine else None


async def cancel_booking(day: Day, time: Time) -> None:
    del diary[day, time]


# The diary is in this process, so nothing can still be on its way once the tool's time is up.
@tool(confirm="Book {day} at {time}?", reconcile=find_booking, settles_within=0, compensate=cancel_booking)
async def book(ctx: ToolContext, day: Day, time: Time) -> str:
    """Book an appointment."""
    if (day, time) in diary:
        raise ToolError(f"{day} at {time} is taken.")
    diary[day, time] = Booking(ctx.operation_id, ctx.principal)
    return f"Booked for {day} at {time}."


@hook(HookPoint.PRE_TOOL)
async def two_bookings_each(event: HookEvent) -> str | None:
    held = sum(booking.patient == event.principal for booking in diary.values())
    return "a patient can hold only two appointments." if event.data["tool"] == "book" and held >= 2 else None


agent = Agent(
    "You are the receptionist of a clinic. You book appointments for next week. Answer in one short sentence.",
    tools=[free_times, book],
    hooks=[two_bookings_each],
    greeting="Hello, this is the clinic. Which day would suit you?",
)

if __name__ == "__main__":
    run(agent)
