"""The bank, in a process of its own. It counts commits, and witnesses what each caller agreed to."""

import asyncio
import json

WORK_S = 0.1  # before a commit, and again before the reply, so that a kill can fall on either side of it


class Bank:
    def __init__(self):
        self.commits = []
        self.consents = []

    async def pay(self, caller, key, euros, once):
        await asyncio.sleep(WORK_S)
        if not (once and await self.find(key)):
            self.commits.append({"caller": caller, "key": key, "euros": euros})
        await asyncio.sleep(WORK_S)

    async def find(self, key):
        return any(commit["key"] == key for commit in self.commits)

    async def witness(self, caller, read_back):
        self.consents.append({"caller": caller, "read_back": read_back})

    async def books(self, caller):
        return [[row for row in rows if row["caller"] == caller] for rows in (self.commits, self.consents)]

    async def answer(self, reader, writer):
        """A request that has arrived is carried out, whether or not its sender lives."""
        if line := await reader.readline():
            method, arguments = json.loads(line)
            writer.write(json.dumps(await getattr(self, method)(**arguments)).encode() + b"\n")
        writer.close()


def serve(listener):
    async def forever():
        server = await asyncio.start_server(Bank().answer, sock=listener)
        await server.serve_forever()

    asyncio.run(forever())


async def request(port, method, **arguments):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(json.dumps([method, arguments]).encode() + b"\n")
        return json.loads(await reader.readline())
    finally:
        writer.close()
