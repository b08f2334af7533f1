"""The jitter buffer, on virtual time."""

import asyncio
import random

from antiphon.testing import virtual_time
from antiphon.transports.jitter import MAX_HELD, MAX_PATIENCE_S, JitterBuffer


async def through(arrivals):
    """Takes the time of each packet's arrival by its number. Returns (number, missing before it, time held)."""
    loop, delivered = asyncio.get_running_loop(), []
    began = loop.time()
    buffer = JitterBuffer(
        lambda n, missing: delivered.append((n, missing, round(loop.time() - began - arrivals[n], 3)))
    )
    for number, at in arrivals.items():
        loop.call_at(began + at, buffer.push, number, number)
    await asyncio.sleep(max(arrivals.values()) + 1)
    return delivered


@virtual_time
async def test_packets_in_order_are_not_held_and_a_loss_is_reported_soon():
    delivered = await through({n: n * 0.02 for n in range(20) if n not in (5, 6)})
    assert [(n, missing) for n, missing, _ in delivered if missing] == [(7, 2)]
    assert all(held <= (0.03 if n in (7, 8) else 0) for n, _, held in delivered)


@virtual_time
async def test_it_learns_to_wait_for_an_uneven_network_and_forgets_when_that_is_over():
    chance = random.Random(1)
    rough = {n: n * 0.02 + chance.uniform(0, 0.15) * bool(n) for n in range(1000)}
    delivered = await through(rough | {n: n * 0.02 + 0.15 for n in range(1000, 3500) if n != 3400})
    numbers = [n for n, _, _ in delivered]
    assert numbers == sorted(set(numbers))
    assert len(numbers) + sum(missing for _, missing, _ in delivered) == 3500
    assert len(numbers) > 3495
    assert max(held for _, _, held in delivered) <= MAX_PATIENCE_S
    assert [held for n, _, held in delivered if n == 3401] == [0.03]


@virtual_time
async def test_wild_numbers_neither_fill_it_nor_deafen_it():
    delivered = []
    buffer = JitterBuffer(lambda packet, missing: delivered.append((packet, missing)))
    for number in range(0, 10**9, 10**6):
        buffer.push(number, "wild")
    assert len(delivered) == 1000 - MAX_HELD
    buffer.push(1, "again")
    buffer.push(2, "and on")
    assert delivered[-2:] == [("again", 0), ("and on", 0)]
    assert not any(missing for _, missing in delivered)


@virtual_time
async def test_a_loss_on_an_uneven_network_holds_the_rest_no_longer_than_the_slowest_packet_needs():
    chance = random.Random(3)
    arrivals = {n: n * 0.02 + chance.uniform(0, 0.06) * bool(n) for n in range(1000) if n % 20 != 10}
    delivered = await through(arrivals)
    assert len(delivered) >= len(arrivals) - 2
    assert max(arrivals[n] - n * 0.02 + held for n, _, held in delivered) < 0.095
