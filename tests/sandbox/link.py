"""A far API server: a relay on loopback that delays each byte, and a credential plugin that takes its time."""

import asyncio
import contextlib
import json
import threading
import time

ROUND_TRIP_SECONDS = 0.05
LOGIN_SECONDS = 0.7  # As `aws eks get-token`.


class Link:
    """TLS passes through whole. A new connection costs one more round trip, for TCP's handshake."""

    def __init__(self, plane, round_trip=ROUND_TRIP_SECONDS, login=LOGIN_SECONDS):
        self.connections = self.bytes = 0
        self._plane, self._delay = plane, round_trip / 2
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        port = self._server.sockets[0].getsockname()[1]
        self._logins = plane.folder / f"logins-{port}"
        self.kubeconfig = plane.folder / f"link-{port}.kubeconfig"
        self.kubeconfig.write_text(json.dumps(plane.config(self._user(login), self._cluster(port))))
        self.reset()

    @property
    def logins(self):
        return len(self._logins.read_text())

    def reset(self):
        self.connections = self.bytes = 0
        self._logins.write_text("")

    def close(self):
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _cluster(self, port):
        return {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(self._plane.authority.certificate)}

    def _user(self, seconds):
        token = self._plane.tokens["operator"]
        if not seconds:
            return {"token": token}
        version = "client.authentication.k8s.io/v1"
        reply = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
        arguments = ["-c", f'echo >> "$0"; sleep {seconds}; echo "$1"', str(self._logins), reply]
        return {"exec": {"apiVersion": version, "command": "/bin/sh", "args": arguments, "interactiveMode": "Never"}}

    async def _shut_down(self):
        self._server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _serve(self, from_client, to_client):
        self.connections += 1
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(to_client):
            await asyncio.sleep(2 * self._delay)
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._plane.port)
            with contextlib.closing(to_server):
                await asyncio.gather(self._carry(from_client, to_server), self._carry(from_server, to_client))

    async def _carry(self, source, target):
        under_way = asyncio.Queue()

        async def deliver():
            while (parcel := await under_way.get())[1]:
                await asyncio.sleep(parcel[0] - time.monotonic())
                target.write(parcel[1])
            target.close()

        delivering = asyncio.create_task(deliver())
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 18):
                self.bytes += len(data)
                under_way.put_nowait((time.monotonic() + self._delay, data))
        under_way.put_nowait((0, b""))
        await delivering
