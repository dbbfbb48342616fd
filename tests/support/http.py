"""A small HTTP caller. Every call has a connection of its own, so threads can share one caller."""

import http.client
import json
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    def __getitem__(self, field):
        """A field of a reply that must have been a success."""
        assert self.status < 300, self
        return self.json[field]

    def __repr__(self):
        return f"<{self.status} {self.content[:1000].decode(errors='replace')}>"


class Caller:
    def __init__(self, url, key=None, timeout=30):
        self.url = url
        self.key = key
        self.timeout = timeout

    def send(self, method, path, body=None, headers=None):
        """Sends, and gives the connection with the reply unread. A body that is not bytes goes as JSON."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=self.timeout)
        sent = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        if body is not None:
            sent["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            connection.request(method, path, body, sent | (headers or {}))
        except BaseException:
            connection.close()
            raise
        return connection

    def request(self, method, path, body=None, headers=None):
        return read_reply(self.send(method, path, body, headers))

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, {} if body is None else body, headers)

    def admit(self, resource=None, **fields):
        """`admit("api", waitMs=100)`, or `admit(requirements=[...])`."""
        requirements = {"requirements": [{"resourceId": resource}]} if resource else {}
        return self.post("/api/v1/admissions", requirements | fields)

    def act(self, admission, verb, **fields):
        """`act(reply, "complete", outcome="FAILURE")`; also wait, renew, cancel and reconcile."""
        return self.post(f"{path_of(admission)}/{verb}", fields)

    def read(self, admission):
        return self.get(path_of(admission))

    def balance(self, kind, name, **query):
        return self.get(f"/api/v1/{kind}s/{name}/balance?{urlencode(query)}").json

    def resource(self, name):
        """Its line of the snapshot."""
        return next(line for line in self.get("/api/v1/snapshot")["resources"] if line["resourceId"] == name)


def path_of(admission):
    return f"/api/v1/admissions/{admission if isinstance(admission, str) else admission['admissionId']}"


def read_reply(connection):
    try:
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()
