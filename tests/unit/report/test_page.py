import base64
import struct
import xml.etree.ElementTree as ET
import zlib
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from blackwell_cts.health import Health, Identity, Snapshot, Xid
from blackwell_cts.report import picture
from blackwell_cts.report.results import Failure, Outcome, SmRecord

from .runs import MODEL, gpu, results, save

MARKUP = "</title></pre>\"'><script>alert(1)</script>&amp;\x1b"


class Page(HTMLParser):
    def __init__(self, folder, name="report.html"):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / name).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def words(self):
        return " ".join(self.text.split())

    def all(self, wanted, style=None):
        return [each for tag, each in self.tags if tag == wanted and style in (None, each.get("class"))]


def test_all_text_stays_text_and_the_page_loads_nothing(tmp_path):
    failure = Failure(MARKUP, MARKUP, MARKUP, ["javascript:alert(1)"], picture.draw(np.eye(4, dtype=bool)))
    wrong = {"outcome": Outcome.FAILED, "failure": failure, "observations": {MARKUP: MARKUP}}
    blocked = {"outcome": Outcome.BLOCKED, "reason": MARKUP, "sms": SmRecord("0", True, 1, [MARKUP])}
    device = results(replace(gpu(MARKUP), product=MARKUP), **{MARKUP: wrong, "other": blocked})
    sample = Snapshot(temperature_c=50, throttle_reasons=[MARKUP])
    device.health = Health(Identity(MARKUP, MARKUP, 1, MARKUP), samples=[sample], xids=[Xid(1, 48, MARKUP)])
    page = Page(save(tmp_path, device, host=MARKUP, waiver_notes=[MARKUP]))
    assert "script" not in [tag for tag, _ in page.tags]
    assert page.text.count(MARKUP) >= 20
    links = [attributes[name] for _, attributes in page.tags for name in ("href", "src") if name in attributes]
    assert {link[:1] if link.startswith("#") else link[:15] for link in links} == {"#", "data:image/png;"}
    ET.parse(tmp_path / "junit.xml")


def test_the_map_shows_each_sm_as_passed_failed_or_not_reached(tmp_path):
    probe = {"outcome": Outcome.FAILED, "sms": SmRecord("0-1,9", True, 1, ["TMA"], failed=["1"], singled_out=True)}
    page = Page(save(tmp_path, results(gpu(), other=probe)))
    titles = [attributes["title"] for tag, attributes in page.tags if tag == "i" and "title" in attributes]
    assert titles == ["SM 0: 1 case", "SM 1: wrong in 1 of 1 cases", "SM 2: not reached", "SM 9: 1 case"]


def test_failing_gpus_are_counted_and_come_first_beside_how_their_like_fared(tmp_path):
    devices = [results(gpu(f"GPU-{n}", ordinal=n), other="failed" if n == 2 else "passed") for n in range(4)]
    devices[2].health = Health(Identity("165", "0000:1b:00.0", 3, "97.00"))
    page = Page(save(tmp_path, *devices, results(gpu("GPU-h", ordinal=4, target="sm_90a")), results(MODEL)))
    assert "FAIL 1 of 5 GPUs failed" in page.words
    assert page.words.index("GPU-2") < page.words.index("GPU-0")
    assert "passed on 3 of 3 identical GPUs" in page.words
    assert "gpu:2: serial 165, PCI 0000:1b:00.0, module 3, VBIOS 97.00" in page.words


@pytest.mark.parametrize(
    ("outcome", "tone", "text"),
    [
        ("passed", "good", "PASS"),
        ("waived", "warn", "PASS with 1 failure waived"),
        ("differed", "good", "Differed from a conjecture The specification does not settle"),
    ],
)
def test_a_pass_shows_what_it_took(tmp_path, outcome, tone, text):
    page = Page(save(tmp_path, results(gpu(), other=outcome)))
    assert page.all("header") == [{"class": tone}]
    assert text in page.words


@pytest.mark.parametrize(("wrong", "rings"), [(np.s_[1, 7], ["left:75.0%;top:37.5%"]), (np.s_[:2], [])])
def test_a_lone_wrong_element_is_ringed(tmp_path, wrong, rings):
    marked = np.zeros((4, 10), bool)
    marked[wrong] = True
    failed = {"outcome": Outcome.FAILED, "failure": Failure("", "", "", [], picture.draw(marked))}
    page = Page(save(tmp_path, results(gpu(), other=failed)))
    assert [ring["style"] for ring in page.all("span", "ring")] == rings


def test_health_that_is_unknown_is_not_shown_as_clean(tmp_path):
    page = Page(save(tmp_path, replace(results(gpu()), health=Health())))
    assert (
        "gpu:0 unknown uncorrected unknown corrected unknown uncorrected unknown corrected unknown unknown"
        in page.words
    )
    assert not page.all("svg")


def test_a_soak_is_plotted_with_its_gaps_and_throttling(tmp_path):
    clocks = [(0, 2000, []), (10, 2000, []), (20, None, None), (30, 1000, ["power cap"]), (40, 1500, ["power cap"])]
    samples = [Snapshot(seconds, sm_clock_mhz=mhz, throttle_reasons=why) for seconds, mhz, why in clocks]
    health = Health(before=Snapshot(ecc_corrected=2), after=Snapshot(ecc_corrected=5), samples=samples)
    page = Page(save(tmp_path, replace(results(gpu()), health=health)))
    assert [path["d"] for path in page.all("path")] == ["M0,0 250,0h0M750,110 1000,55h0", "M750,110 1000,55h0"]
    assert "5 corrected +3" in page.words


def pixels(drawn):
    png = base64.b64decode(drawn.png)
    assert struct.unpack(">II", png[16:24]) == (drawn.width, drawn.height)
    rows = zlib.decompressobj().decompress(png.partition(b"IDAT")[2])
    return np.frombuffer(rows, np.uint8).reshape(drawn.height, -1)[:, 1:]


@pytest.mark.parametrize(
    ("shape", "at", "pixel", "caption"),
    [
        ((8, 16), (2, 5), [2, 5], "in row 2 and column 5"),
        ((3, 4, 16), (2, 1, 7), [9, 7], "leading axes stacked"),
        ((300,), (299,), [2, 43], "A vector in rows of 128"),
        ((), (), [0, 0], "1 of 1 wrong"),
        ((1000, 513), (999, 512), [249, 170], "Each cell is 4 x 3 elements"),
    ],
)
def test_the_picture_never_loses_a_single_wrong_element(shape, at, pixel, caption):
    wrong = np.zeros(shape, bool)
    wrong[at] = True
    drawn = picture.draw(wrong)
    assert np.argwhere(pixels(drawn) == 1).tolist() == [pixel]
    assert caption in drawn.caption
