"""What the tests need Home Assistant's own Python for. Each command reads a JSON list from standard input.

helper.py send URL TOKEN    sends WebSocket commands, and prints their results
helper.py record DATABASE   adds [entity, state, attributes, Unix time] rows to the recorder of a stopped Home Assistant
"""

import asyncio
import json
import sys


async def send(commands, url, token):
    import aiohttp

    results = []
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{url}/api/websocket") as socket:
        await socket.receive_json()
        await socket.send_json({"type": "auth", "access_token": token})
        assert (await socket.receive_json())["type"] == "auth_ok"
        for number, command in enumerate(commands, 1):
            await socket.send_json({"id": number, **command})
            answer = await socket.receive_json()
            assert answer["success"], (command, answer)
            results.append(answer["result"])
    return results


def record(rows, database):
    from homeassistant.components.recorder.db_schema import StateAttributes, States, StatesMeta
    from sqlalchemy import create_engine, insert, select
    from sqlalchemy.orm import Session

    with Session(create_engine(f"sqlite:///{database}")) as session:
        entities = {it.entity_id: it.metadata_id for it in session.scalars(select(StatesMeta))}
        attribute_ids, last_changes, states = {}, {}, []
        for entity, state, attributes, time in rows:
            text = json.dumps(attributes)
            if text not in attribute_ids:
                shared = StateAttributes(shared_attrs=text, hash=StateAttributes.hash_shared_attrs_bytes(text.encode()))
                session.add(shared)
                session.flush()
                attribute_ids[text] = shared.attributes_id
            if last_changes.get(entity, (None,))[0] != state:
                last_changes[entity] = (state, time)
            changed = last_changes[entity][1]
            states.append(
                {
                    "metadata_id": entities[entity],
                    "state": state,
                    "attributes_id": attribute_ids[text],
                    "last_updated_ts": time,
                    # The recorder leaves it out unless only an attribute has changed.
                    "last_changed_ts": None if changed == time else changed,
                    "origin_idx": 0,
                }
            )
        session.execute(insert(States), states)
        session.commit()


command, *arguments = sys.argv[1:]
given = json.load(sys.stdin)
json.dump(asyncio.run(send(given, *arguments)) if command == "send" else record(given, *arguments), sys.stdout)
