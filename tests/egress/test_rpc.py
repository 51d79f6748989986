import asyncio
import logging

import pytest

from appliance.core import channel
from appliance.core.errors import FumehoodError
from appliance.egress.messages import Ack, CloseRun
from appliance.egress.rpc import RpcConnection

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def connect():
    """Returns a client whose peer runs `handler`, and the task that serves that peer."""
    serve_tasks = []

    def connect_handler(handler):
        client, server = map(RpcConnection, channel.create_socket_pair())
        serve_tasks.extend(asyncio.create_task(peer.serve(handler)) for peer in (client, server))
        return client, serve_tasks[-1]

    yield connect_handler
    for task in serve_tasks:
        task.cancel()
    await asyncio.wait(serve_tasks)


@pytest.mark.parametrize("error_type", [ValueError, OSError, ConnectionError])
async def test_handler_exception_is_logged_and_raised_in_the_caller(connect, caplog, error_type):
    async def handle_message(message, _fds):
        if isinstance(message, CloseRun):
            raise error_type("private detail")
        return Ack()

    client, _ = connect(handle_message)
    with pytest.raises(FumehoodError, match="close-run") as raised:
        await client.request(CloseRun(run=1))
    assert not isinstance(raised.value, OSError) and "private detail" not in str(raised.value)
    assert [(record.levelno, record.exc_info[0]) for record in caplog.records] == [
        (logging.ERROR, error_type)
    ]
    assert await client.request(Ack()) == Ack()


async def test_disconnect_fails_the_request_and_logs_no_error(connect, caplog):
    finished = asyncio.Event()

    async def handle_message(_message, _fds):
        server_task.cancel()
        await asyncio.wait([server_task])
        finished.set()
        return Ack()

    client, server_task = connect(handle_message)
    with pytest.raises(ConnectionError):
        await client.request(Ack())
    await finished.wait()
    assert not caplog.records
