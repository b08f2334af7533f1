"""What `antiphon talk` costs in standby, in a quiet room on a private PulseAudio server. Linux only."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from antiphon.audio.resampling import to_pcm
from tests.transports.pulse import pulse_server

ROOM_NOISE = 30  # about -60 dBFS
SETTLE_LIMIT_S = 120


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def settle(pid: int) -> float:
    """The local language model reads its instructions once, after the start. Wait that out, and return its cost."""
    first = now = cpu_seconds(pid)
    for _ in range(SETTLE_LIMIT_S // 3):
        time.sleep(3)
        before, now = now, cpu_seconds(pid)
        if now - before < 0.3:
            break
    return now - first


def measure(device_table: str, seconds: int) -> dict[str, float]:
    with pulse_server() as pulse, tempfile.TemporaryDirectory() as folder:
        pulse.add_sink("room")
        pulse.add_sink("out")
        config = Path(folder, "antiphon.toml")
        config.write_text(f'[audio]\ninput_device = "room"\noutput_device = "out"\n[device]\n{device_table}')
        command = [sys.executable, "-m", "antiphon", "talk", "--json", "--port", "0", "--config", str(config)]
        environment = os.environ | {"ANTIPHON_DATA_DIR": folder}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as daemon:
            try:
                assert json.loads(daemon.stdout.readline())["type"] == "standby.entered"
                noise = np.random.default_rng(1).normal(0, ROOM_NOISE, 16_000 * (seconds + SETTLE_LIMIT_S))
                pulse.play("room", to_pcm(noise), 16_000)
                start_up_s = settle(daemon.pid)
                before = cpu_seconds(daemon.pid)
                time.sleep(seconds)
                used = cpu_seconds(daemon.pid) - before
            finally:
                daemon.terminate()
            assert not daemon.stdout.read(), "it woke, or lost a device"
    return {"percent_of_a_core": round(100 * used / seconds, 2), "start_up_cpu_s_left_out": round(start_up_s, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 8 if parser.parse_args().quick else 30
    figures = {
        "seconds": seconds,
        "button": measure("standby = true", seconds),
        "wake_phrase": measure('wake_phrase = "hey computer"', seconds),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
