"""Streams from servers of the tests' own, which stall and drop."""

import base64
import contextlib
import http.server
import io
import json
import re
import socket
import socketserver
import struct
import threading
import time
import warnings
from functools import partial
from itertools import count, islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import cascade
from cascade.addresses import shown_address, without_secrets
from cascade.cli.main import main
from cascade.media import streams
from cascade.media.frames import frames_of, inputs_of
from cascade.media.video import VideoWriter

LOGIN = "me:hunter2"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(streams, "FIRST_PAUSE", 0.02)


def flat(level):
    return np.full((48, 64, 3), level, np.uint8)


@pytest.fixture
def serve():
    """Each connection is answered by the next of the functions, and later ones are hung up on."""
    servers, ended = [], threading.Event()

    def start(*answers):
        waiting = list(answers)

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.ended = ended
                with contextlib.suppress(OSError):
                    if waiting:
                        waiting.pop(0)(self)

        servers.append(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.02,)).start()
        return f"127.0.0.1:{servers[-1].server_address[1]}"

    yield start
    ended.set()
    for server in servers:
        server.shutdown()
        server.server_close()


def read_request(client):
    return "\n".join(iter(lambda: client.rfile.readline().decode().strip(), ""))


def mjpeg(levels, then=lambda client: None, pause=0.01):
    def answer(client):
        read_request(client)
        send = client.wfile.write
        send(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=next\r\n\r\n")
        for level in levels:
            jpeg = cv2.imencode(".jpg", flat(level))[1].tobytes()
            send(b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
            send(jpeg + b"\r\n")
            if client.ended.wait(pause):
                return
        then(client)

    return answer


def stall(client):
    client.ended.wait()


def whole(status, body=b""):
    def answer(client):
        read_request(client)
        head = f"HTTP/1.0 {status}\r\nContent-Length: {len(body)}\r\n\r\n"
        client.wfile.write(head.encode() + body)

    return answer


def rtsp(level, n_frames, then=lambda client: None):
    """H.264 in RTP, over the connection itself. It asks for LOGIN."""
    description = "v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    replies = {
        "DESCRIBE": f"Content-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }

    def answer(client):
        while request := read_request(client):
            method, number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
            status, rest = "200 OK", replies.get(method, "\r\n")
            if base64.b64encode(LOGIN.encode()).decode() not in request:
                status, rest = "401 Unauthorized", 'WWW-Authenticate: Basic realm="a"\r\n\r\n'
            client.wfile.write(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{rest}".encode())
            if method == "PLAY":
                play(client)
                return then(client)
        return None

    def play(client):
        encoder, numbers = av.CodecContext.create("h264", "w"), count()
        encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
        encoder.options = {"tune": "zerolatency", "g": "5", "threads": "1"}
        for number in range(n_frames):
            frame = av.VideoFrame.from_ndarray(flat(level), "bgr24")
            frame.pts = number
            for unit in re.split(b"\0?\0\0\1", b"".join(map(bytes, encoder.encode(frame))))[1:]:
                head = struct.pack(">BBHII", 0x80, 96, next(numbers), 3600 * number, 1)
                client.wfile.write(struct.pack(">cBH", b"$", 0, 12 + len(unit)) + head + unit)
            if client.ended.wait(0.01):
                return

    return answer


def levels_until(url, last):
    """The grey levels that came, in tens and without repeats, and the warnings."""
    seen = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with contextlib.closing(cascade.frames(url)) as frames:
            for frame in frames:
                seen.append(round(frame.mean(), -1))
                if seen[-1] == last:
                    break
    return list(dict.fromkeys(seen)), [str(warning.message) for warning in caught]


def test_http_reconnects_after_a_drop_a_refusal_and_a_stall(serve):
    answers = mjpeg([50] * 5), whole("503 Busy"), mjpeg([100] * 5, stall), mjpeg([150] * 500)
    seen, said = levels_until(f"http://{LOGIN}@{serve(*answers)}/live", 150)
    assert seen == [50, 100, 150]
    assert len(said) == 2 and all("Reconnecting" in one and "hunter2" not in one for one in said)


def test_rtsp_logs_in_and_reconnects_after_a_drop_and_a_stall(serve):
    answers = rtsp(50, 30), rtsp(100, 30, stall), rtsp(150, 500)
    seen, said = levels_until(f"rtsp://{LOGIN}@{serve(*answers)}/live", 150)
    assert seen == [50, 100, 150] and len(said) == 2


def test_a_slow_reader_gets_the_newest_frame(serve, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 30)
    sent = threading.Event()
    answer = mjpeg(range(0, 200, 2), lambda client: (sent.set(), stall(client)), pause=0.003)
    with contextlib.closing(streams.open_stream(f"http://{serve(answer)}/", "it")) as stream:
        frames = stream.frames()
        next(frames)
        assert sent.wait(30)
        time.sleep(0.3)
        frame = next(frames)
    assert frame.number >= 90 and abs(frame.pixels.mean() - 2 * frame.number) <= 2


def test_a_stream_starts_without_waiting_for_more_frames(serve, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 30)
    # FFmpeg tells the format from 2 KB, which takes four of these small frames.
    assert levels_until(f"http://{serve(mjpeg([50] * 4, stall))}/", 50) == ([50], [])


def test_a_recording_gives_every_frame_and_ends(serve, tmp_path):
    video = VideoWriter(tmp_path / "a.mp4", 25, (64, 48))
    for level in range(20, 220, 10):
        video.add(flat(level))
    video.finish()
    data = (tmp_path / "a.mp4").read_bytes()
    url = f"http://{serve(whole('200 OK', data))}/a.mp4"
    assert levels_until(url, None) == (list(range(20, 220, 10)), [])
    picture = cv2.imencode(".jpg", flat(70))[1].tobytes()
    assert len(list(islice(cascade.frames(f"http://{serve(whole('200 OK', picture))}/a"), 3))) == 1


def test_the_command_scans_a_stream_and_never_prints_the_password(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streams, "PATIENCE_SECONDS", 0.3)
    address = serve(mjpeg([50] * 10))
    flags = ["--json", "--track", "--draw", "out", "--save-labels", "out/found.json"]
    url = f"http://{LOGIN}@{address}/hunter2?user=me&pwd=hunter2"
    result = CliRunner().invoke(main, ["detect", url, *flags], catch_exceptions=False)
    assert result.exit_code == 1 and "Reconnecting" in result.stderr and "no frame" in result.stderr
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert {line["image"] for line in lines} == {f"http://{address}"}
    [video] = tmp_path.glob("out/*.mp4")
    assert len(list(cascade.frames(video))) == len(lines)
    written = [*tmp_path.rglob("*"), (tmp_path / "out/found.json").read_text()]
    assert "hunter2" not in result.output + str(written)


@pytest.mark.parametrize(
    ("start", "answer", "cause"),
    [
        ("http://me:hunter2@", whole("404 Not Found"), "404"),
        ("HTTP://me:hunter2@", whole("200 OK", b"<html>Welcome</html>"), "cannot open"),
        ("http://me:hunter2@", stall, "in time"),
        ("rtsp://you:hunter2@", rtsp(0, 0), "401"),
        ("ftp://me:hunter2@", stall, "starts with one of"),
        ("rtsp://me:hunter2@", None, "refused"),
    ],
)
def test_what_cannot_be_opened_is_an_error(serve, monkeypatch, start, answer, cause):
    monkeypatch.setattr(streams, "OPEN_SECONDS", 0.3 if answer is stall else 30)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = serve(answer) if answer else f"127.0.0.1:{deaf.getsockname()[1]}"
        result = CliRunner().invoke(main, ["detect", f"{start}{address}/a"], catch_exceptions=False)
    assert result.exit_code == 1 and cause in result.stderr and address in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:hun@ter2@camera/live", "rtsp://camera"),
        ("RTSP://me:hunpw=ter2@camera.local:554/live", "rtsp://camera.local:554"),
        ("rtmp://camera/live/hunter2", "rtmp://camera"),
        ("http://[::1]:80?jwt=hunter2", "http://[::1]:80"),
        ("http://camera#hunter2", "http://camera"),
        ("http://192.0.2.1:81/video.cgi?pwd=hun@ter2", "http://192.0.2.1:81"),
        ("rtsp://me:hun/t?e#r2@camera:554/live", "rtsp://***"),
        ("rtsp://me:123/hunter2@camera/live", "rtsp://***"),
        ("rtsp://me:hun@ter/2@camera/live", "rtsp://***"),
        ("rtsp://me:hunter2", "rtsp://***"),
    ],
)
def test_an_address_is_shown_as_scheme_host_and_port(url, shown):
    assert shown_address(url) == shown
    for written in url, Path(url), shown:
        assert without_secrets(f"at '{written}': no. C:/a/b") == f"at '{shown}': no. C:/a/b"


@pytest.mark.parametrize(
    "line",
    [
        "label URL --no-browser",
        "label urls.txt --no-browser",
        "train --pos URL",
        "train --pos POS --neg URL",
        "train --pos POS --neg urls.txt",
        "train --pos POS --stages URL",
        "check --pos POS URL",
        "eval --truth URL",
        "info URL",
        "export URL -o a.xml",
        "detect urls.txt",
        "detect URL -m URL",
        "detect POS --draw URL",
        "traincascade -data out -vec URL -bg urls.txt",
        "URL",
    ],
)
def test_no_command_prints_a_secret(serve, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    url = f"http://me:hunter2@{serve()}/hunter2/a.mp4?jwt=hunter2"
    Path("urls.txt").write_text(f"{url}\n")
    words = {"URL": url, "POS": str(Path(__file__).parents[2] / "samples/pos")}
    arguments = [words.get(word, word) for word in line.split()]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code and "http://127.0.0.1:" in result.output
    assert "hunter2" not in result.output + str(list(tmp_path.rglob("*")))


def test_the_library_keeps_secrets_out_of_its_errors(serve):
    url = f"http://me:hunter2@{serve()}/hunter2"
    for call in cascade.load, cascade.train, cascade.Detector().detect:
        with pytest.raises(cascade.CascadeError, match=r"http://127\.0\.0\.1:") as caught:
            call(url)
        assert "hunter2" not in str(caught.value)


def test_two_live_streams_of_a_list_and_a_file_behind_them_are_all_scanned(
    serve, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streams, "PATIENCE_SECONDS", 0.3)
    address = serve(mjpeg([50] * 60), mjpeg([150] * 60))
    cv2.imwrite("a.png", flat(0))
    Path("list.txt").write_text(f"http://{address}/one/a.png\nhttp://{address}/two\na.png\n")
    arguments = ["detect", "list.txt", "--json", "--draw", "out"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    names = [json.loads(line)["image"] for line in result.stdout.splitlines()]
    first, second = f"http://{address}", f"http://{address} #2"
    assert names[0] == "a.png" and set(names[1:]) == {first, second}
    assert first in names[names.index(second) :]
    drawn = [list(cascade.frames(path)) for path in sorted(Path("out").glob("*.mp4"))]
    assert [len(frames) for frames in drawn] == [names.count(first), names.count(second)]
    assert [{round(frame.mean(), -1) for frame in frames} for frames in drawn] == [{50}, {150}]


def test_a_stalled_stream_holds_up_no_other(serve, monkeypatch):
    monkeypatch.setattr(streams, "STALL_SECONDS", 30)
    urls = (f"http://{serve(each)}/" for each in (mjpeg([50] * 5, stall), mjpeg([150] * 3000)))
    inputs = [each for url in urls for each in inputs_of(url, [])]
    with contextlib.closing(frames_of(inputs, False, 1, pytest.fail)) as frames:
        assert [frame.input for frame in islice(frames, 30)].count(inputs[1]) >= 25


def recording(target, kind, n_frames, **options):
    """Noise, so that every frame takes room. A second has 25 frames and one key frame."""
    rng = np.random.default_rng(0)
    with av.open(target, "w", kind, options) as file:
        settings = {"g": "25", "bf": "2", "b_strategy": "0", "sc_threshold": "0"}
        stream = file.add_stream("libx264", 25, settings, width=64, height=48)
        for _ in range(n_frames):
            pixels = rng.integers(0, 256, (48, 64, 3), np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        file.mux(stream.encode())
    return target


def without_length(data, seconds=0):
    """Sends the data evenly over so many seconds."""

    def answer(client):
        read_request(client)
        client.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        start = time.monotonic()
        for first in range(0, len(data), 1880):
            if client.ended.wait(start + seconds * first / len(data) - time.monotonic()):
                return
            client.wfile.write(data[first : first + 1880])

    return answer


@pytest.mark.parametrize("kind", ["mpegts", "h264", "matroska", "flv"])
def test_a_recording_without_a_length_gives_every_frame_once(serve, kind):
    class Pipe:  # it cannot seek, so no length is written into it
        write = (data := bytearray()).extend

    recording(Pipe(), kind, 100)
    url = f"http://{serve(*[without_length(bytes(Pipe.data))] * 3)}/"
    assert len(list(islice(cascade.frames(url), 150))) == 100
    if kind != "matroska":  # which drops half a frame without a sign
        cut = without_length(bytes(Pipe.data[:-5000]))
        with pytest.raises(cascade.CascadeError, match="is damaged or cut off"):
            list(cascade.frames(f"http://{serve(cut)}/"))


def test_a_stream_without_a_length_that_comes_in_real_time_is_live(serve, monkeypatch):
    monkeypatch.setattr(streams, "PROBE_SECONDS", 1.2)
    monkeypatch.setattr(streams, "STALL_SECONDS", 30)
    data = recording(io.BytesIO(), "mpegts", 500).getvalue()
    url = f"http://{serve(without_length(data, seconds=20))}/"
    with contextlib.closing(streams.open_stream(url, "it")) as stream:
        assert isinstance(stream, streams.LiveStream) and next(stream.frames()).pixels.any()


@pytest.mark.parametrize("fault", ["cut", "hole"])
@pytest.mark.parametrize("kind", ["mpegts", "matroska"])
def test_a_damaged_recording_is_named_after_the_frames_that_it_has(serve, kind, fault):
    data = recording(io.BytesIO(), kind, 100).getvalue()
    at = len(data) * 3 // 4

    def answer(client):
        read_request(client)
        client.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data))
        client.wfile.write(data[:at] + (bytes(3000) + data[at + 3000 :]) * (fault == "hole"))

    address, frames = serve(answer), []
    with pytest.raises(cascade.CascadeError, match=f"http://{address} is damaged or cut off"):
        frames += cascade.frames(f"http://{address}/a")
    assert len(frames) > 60


@pytest.fixture
def playlist(tmp_path):
    """The address of four seconds of HLS, whose files are in `tmp_path`."""
    recording(str(tmp_path / "a.m3u8"), "hls", 100, hls_time="1", hls_list_size="0")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_address[1]}/a.m3u8"
        server.shutdown()


def test_hls_is_live_until_its_playlist_ends(playlist, tmp_path):
    assert len(list(cascade.frames(playlist))) == 100
    path = tmp_path / "a.m3u8"
    path.write_text(path.read_text().replace("#EXT-X-ENDLIST", ""))
    with contextlib.closing(streams.open_stream(playlist, "it")) as stream:
        assert isinstance(stream, streams.LiveStream) and next(stream.frames()).pixels.any()


@pytest.mark.parametrize("segment", ["a1.ts", "a3.ts"])
def test_an_hls_recording_that_lacks_a_segment_is_named(playlist, tmp_path, segment):
    (tmp_path / segment).unlink()
    with pytest.raises(cascade.CascadeError, match="is damaged or cut off: 75 frames"):
        list(cascade.frames(playlist))
