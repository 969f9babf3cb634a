"""Stands in for Home Assistant's Supervisor, at its address: supervisor.py FOLDER

FOLDER gets the add-on's socket, and holds what a test may change between requests:

    token         the add-on's SUPERVISOR_TOKEN
    mqtt.json     the MQTT service, if there is one
    core.token    a token of the Home Assistant on port 8123, if one runs

It prints a line for each request of the add-on.
"""

import asyncio
import json
import sys
from pathlib import Path

from aiohttp import ClientError, ClientSession, TCPConnector, WSMsgType, web

ADDRESS = "172.30.32.2"
ADDON = "http://local-fogline:8099"
CORE = "http://127.0.0.1:8123"
FRAMING = {"content-length", "content-encoding", "transfer-encoding", "connection"}
FLOWS = "config/config_entries/flow"

folder = Path(sys.argv[1])
# The first form of each MQTT set-up whose menu has not been answered.
forms = {}


def read(name):
    path = folder / name
    return path.read_text().strip() if path.exists() else None


def note(request):
    by_socket = isinstance(request.transport.get_extra_info("sockname"), str)
    print("socket" if by_socket else "tcp", request.method, request.path, flush=True)
    return by_socket


def admit(request):
    if not note(request) and request.headers.get("Authorization") != f"Bearer {read('token')}":
        raise web.HTTPUnauthorized()


def core_token():
    if not (token := read("core.token")):
        raise web.HTTPBadGateway()
    return token


def unframed(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in FRAMING]


async def mqtt_service(request):
    admit(request)
    if service := read("mqtt.json"):
        return web.json_response({"result": "ok", "data": json.loads(service)})
    return web.json_response({"result": "error", "message": "Service not enabled"}, status=400)


async def ingress(request):
    """The browser's headers pass, Host among them. Only a POST is streamed."""
    async with ClientSession(connector=TCPConnector(local_addr=(ADDRESS, 0))) as session:
        answer = await session.request(
            request.method,
            f"{ADDON}/{request.match_info['path']}",
            params=request.query,
            headers=unframed(request.headers) + [("X-Forwarded-Host", request.host)],
            data=request.content if request.method == "POST" else await request.read(),
            skip_auto_headers={"Content-Type"},
        )
        return web.Response(status=answer.status, headers=unframed(answer.headers), body=await answer.read())


async def core_api(request):
    admit(request)
    path, body = request.match_info["path"], await request.read()
    # A Home Assistant that has a Supervisor begins its MQTT set-up with a menu.
    if form := forms.pop(path, None):
        if json.loads(body) != {"next_step_id": "broker"}:
            raise web.HTTPBadRequest()
        return web.json_response(form)
    headers = {"Authorization": f"Bearer {core_token()}", "Content-Type": request.content_type}
    async with ClientSession(headers=headers) as session:
        answer = await session.request(request.method, f"{CORE}/api/{path}", params=request.query, data=body)
        body = await answer.read()
    if path == FLOWS and answer.ok and (form := json.loads(body)).get("step_id") == "broker":
        forms[f"{FLOWS}/{form['flow_id']}"] = form
        menu = {"type": "menu", "step_id": "user", "menu_options": ["addon", "broker"]}
        return web.json_response({"flow_id": form["flow_id"], "handler": "mqtt", **menu})
    return web.Response(status=answer.status, content_type=answer.content_type, body=body)


async def relay(source, target):
    async for message in source:
        if message.type is WSMsgType.TEXT:
            await target.send_str(message.data)
    await target.close()


async def core_websocket(request):
    note(request)
    token, addon = core_token(), web.WebSocketResponse(heartbeat=30)
    async with ClientSession() as session, session.ws_connect(f"{CORE}/api/websocket") as core:
        await addon.prepare(request)
        await addon.send_json(await core.receive_json())
        is_known = (await addon.receive_json()).get("access_token") == read("token")
        if is_known:
            await core.send_json({"type": "auth", "access_token": token})
            await asyncio.gather(relay(addon, core), relay(core, addon))
        else:
            await addon.send_json({"type": "auth_invalid", "message": "Invalid access"})
    return addon


@web.middleware
async def bad_gateway(request, handler):
    try:
        return await handler(request)
    except ClientError as error:
        raise web.HTTPBadGateway() from error


async def main():
    app = web.Application(client_max_size=16 << 20, middlewares=[bad_gateway])
    app.router.add_get("/services/mqtt", mqtt_service)
    app.router.add_get("/core/api/websocket", core_websocket)
    app.router.add_route("*", "/core/api/{path:.*}", core_api)
    app.router.add_route("*", "/api/hassio_ingress/addon/{path:.*}", ingress)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, ADDRESS, 80).start()
    await web.UnixSite(runner, str(folder / "supervisor.sock")).start()
    await asyncio.Event().wait()


asyncio.run(main())
