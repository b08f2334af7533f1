"""A private PulseAudio server, whose null sinks stand in for rooms and devices."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from unittest import mock

INSTALLED = bool(shutil.which("pulseaudio") and shutil.which("pactl"))


class Pulse:
    def __init__(self):
        self.players = []

    def control(self, *words):
        return subprocess.run(["pactl", *words], check=True, capture_output=True, text=True).stdout.strip()

    def add_sink(self, name, rate=48_000):
        """Its monitor is a microphone that hears whatever is played into it. Returns the module, for `remove`."""
        # Without `norewinds`, an idle null sink works two seconds at a time, and a new stream waits for that.
        options = [f"sink_name={name}", f"rate={rate}", "channels=1", "norewinds=1"]
        return self.control("load-module", "module-null-sink", *options, f"sink_properties=device.description={name}")

    def add_echo(self, speaker, room, delay_ms, gain_db):
        options = [f"source={speaker}.monitor", f"sink={room}", f"latency_msec={delay_ms}", "adjust_time=0"]
        self.control("load-module", "module-loopback", *options)
        stream = self.control("list", "short", "sink-inputs").split()[0]
        self.control("set-sink-input-volume", stream, f"{10 ** (gain_db / 20):.4f}")

    def remove(self, module):
        self.control("unload-module", module)

    def play(self, sink, pcm, rate):
        with tempfile.TemporaryFile() as file:
            file.write(pcm)
            file.seek(0)
            command = ["pacat", "--raw", f"--rate={rate}", "--channels=1", "--latency-msec=40", f"--device={sink}"]
            self.players.append(subprocess.Popen(command, stdin=file))


@contextlib.contextmanager
def pulse_server():
    """Inside it, this process and its children use that server."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, PULSE_SERVER=f"unix:{folder}/socket", PULSE_COOKIE=f"{folder}/cookie"),
    ):
        protocol = f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1"
        server = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm", "-L", protocol],
            env={"PATH": os.environ["PATH"], "HOME": folder, "XDG_RUNTIME_DIR": folder},
            stderr=subprocess.DEVNULL,
        )
        pulse = Pulse()
        try:
            while subprocess.run(["pactl", "info"], capture_output=True).returncode:
                assert server.poll() is None, "PulseAudio did not start"
                time.sleep(0.05)
            yield pulse
        finally:
            for process in (*pulse.players, server):
                process.kill()
                process.wait()
