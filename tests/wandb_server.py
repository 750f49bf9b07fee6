"""Runs a command beside a stand-in for W&B's server, on loopback: `python wandb_server.py COMMAND...`.

It keeps each run's history in wandb_server.json. With REFUSE_FROM=STEP, it takes no rows from that step on, and answers
with the status REFUSAL.
"""

import gzip
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

STORE = Path("wandb_server.json")
RUNS = json.loads(STORE.read_text()) if STORE.exists() else {}
PROJECT = {"id": "p", "name": "rlrun", "entity": {"id": "e", "name": "me"}}


def bucket(name):
    rows = RUNS[name]
    return {
        "id": name,
        "name": name,
        "project": PROJECT,
        "config": "{}",
        "wandbConfig": '{"t": 1}',
        "summaryMetrics": "{}",
        "historyLineCount": len(rows),
        "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
        "eventsLineCount": 0,
        "eventsTail": "[]",
        "logLineCount": 0,
    }


def answer(query, variables):
    name = variables.get("name") or variables.get("id")
    if "upsertBucket" in query:
        RUNS.setdefault(name, [])
        return {"upsertBucket": {"bucket": bucket(name), "inserted": True}}
    if "RunResumeStatus" in query:
        return {"model": PROJECT | {"bucket": bucket(name) if name in RUNS else None}}
    if "createRunFiles" in query:
        return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": []}}
    return {"viewer": {"id": "u", "entity": "me", "username": "me", "flags": "{}", "teams": {"edges": []}}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = json.loads(body)
        if self.path == "/graphql":
            return self.reply(200, {"data": answer(request["query"], request.get("variables") or {})})
        rows = RUNS[self.path.split("/")[-2]]
        history = request.get("files", {}).get("wandb-history.jsonl", {"offset": 0, "content": []})
        for place, row in enumerate(map(json.loads, history["content"]), history["offset"]):
            if row["_step"] >= float(os.environ.get("REFUSE_FROM", "inf")):
                return self.reply(int(os.environ["REFUSAL"]), {})
            rows[place : place + 1] = [row]
        return self.reply(200, {})

    def reply(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    variables = {"WANDB_BASE_URL": address, "WANDB_MODE": "online", "WANDB_API_KEY": "k" * 40}
    status = subprocess.run(sys.argv[1:], env=os.environ | variables).returncode
    STORE.write_text(json.dumps(RUNS))
    sys.exit(status)
