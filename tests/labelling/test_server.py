"""Whom the server answers, and what it refuses."""

import socket

import pytest
from discs import write_discs

from cascade import CascadeError
from cascade.labelling.labels import Labels
from cascade.labelling.record import Record, Region
from cascade.labelling.server import make_app, serve
from cascade.labelling.session import Session
from cascade.labelling.sources import gather

REGION = {"box": [1, 2, 3, 4], "label": 0, "ignored": False, "score": None}
CHANGE = {"id": "photos/0.png", "status": "done", "regions": [REGION], "size": [240, 160]}
CHANGE |= {"revision": Record().revision}


def put(client, *pictures, classes=("object",)):
    return client.put("/token/pictures", json={"pictures": pictures, "classes": classes})


@pytest.fixture
def session(tmp_path):
    write_discs(tmp_path / "photos", 1)
    (tmp_path / "photos/broken.png").write_text("private words")
    labels = Labels(tmp_path / "labels.json")
    return Session(gather([str(tmp_path / "photos")], labels, lambda _: None), labels)


@pytest.fixture
def client(session):
    return make_app(session, "token", lambda: None).test_client()


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("/token/", "127.0.0.1:5000", 200),
        ("/token/pictures/0/image", "localhost:9999", 200),  # through a tunnel
        ("/token/", "example.test", 403),
        ("/token/", "localhost.example.test", 403),
        ("/", "localhost", 403),
        ("/tökén/pictures/0/image", "localhost", 403),
        ("/token/pictures/2/image", "localhost", 404),
        ("/token/pictures/-1/image", "localhost", 404),
        ("/token/..%2Fserver.py", "localhost", 404),
    ],
)
def test_only_the_link_on_this_machine_reaches_only_the_pictures(client, path, host, status):
    with client.get(path, headers={"Host": host}) as response:
        assert response.status_code == status
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_a_file_that_is_no_image_is_named_and_can_be_skipped(client):
    response = client.get("/token/pictures/1/image")
    assert "broken.png" in response.json["error"]
    assert "private" not in response.text
    put(client, CHANGE | {"id": "photos/broken.png", "status": "skipped", "regions": []})
    assert client.get("/token/overview").json["statuses"] == "ns"


@pytest.mark.parametrize(
    "change",
    [
        [],
        CHANGE | {"status": "gone"},
        CHANGE | {"id": "photos/another.png"},
        CHANGE | {"revision": "older"},
        CHANGE | {"regions": [REGION | {"label": 1}]},
        CHANGE | {"regions": [REGION | {"box": [1, 2, 0, 4]}]},
        CHANGE | {"regions": [REGION | {"box": [1, 2, float("inf"), 4]}]},
        CHANGE | {"regions": [REGION | {"box": "1234"}]},
    ],
)
def test_a_change_that_makes_no_sense_is_refused(client, session, change):
    assert put(client, CHANGE | {"id": "photos/broken.png"}, change).status_code == 409
    assert not session.labels.path.exists()


def test_a_proposal_in_a_finished_picture_is_no_label(client, session):
    put(client, CHANGE | {"regions": [REGION, REGION | {"score": 0.9}]})
    assert session.labels[session.paths[0]].regions == (Region((1, 2, 3, 4)),)


def test_classes_are_added_and_renamed_but_never_doubled(client):
    def name(**names):
        return client.post("/token/classes", json=names)

    name(old="object", new="cat")
    ticket = name(new=" dog ").json["ticket"]
    assert client.get("/token/overview").json["classes"] == ["cat", "dog"]
    assert name(new="Cat").status_code == name(new=" ").status_code == name().status_code == 422
    assert name(new="cow", old="object").status_code == 409
    assert put(client, CHANGE).status_code == 409  # it was made under the old names
    assert put(client, CHANGE, classes=["cat", "dog"]).status_code == 200
    assert name(undo=ticket).status_code == 409  # that would take back the picture too


def test_a_port_in_use_is_named(session):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CascadeError, match=f"cannot listen on port {port}"):
            serve(session, port, print)
