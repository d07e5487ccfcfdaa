import io
import json
import shutil
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from PIL import Image

import auditor
from auditor.cli import main
from fixtures import datasets, models
from fixtures.audits import run_report
from fixtures.browser import chromium
from fixtures.serving import reviewing
from fixtures.tables import as_csv

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    data = datasets.healthy(tmp_path_factory.mktemp("review") / "data")
    datasets.copy(data, datasets.pictures(data, "train")[0], "train/balloon/twin.jpg")
    rows = [
        [path, path.split("/")[1], NAME if "1.jpg" in path else "south"]
        for path in datasets.pictures(data)
    ]
    (data / "labels.csv").write_text(as_csv([["path", "label", "site"], *rows]))
    table = models.predictions(data, lambda path: path.startswith("test/fish"))
    checks = (
        "data/duplicates,data/label-noise,data/embedding-map,model/performance,model/confusions"
    )
    return run_report(checks, data, predictions=table, out=data.parent / "report")


@pytest.fixture
def report(audited, tmp_path):
    return shutil.copytree(audited.saved_to.parent, tmp_path / "report")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def opened(browser):
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:

        def open_tab(url):
            page = context.new_page()
            page.on("pageerror", errors.append)
            page.on("dialog", errors.append)
            page.goto(url)
            page.locator("#browse-tiles .tile").first.wait_for()
            return page

        yield open_tab
    assert not errors


def get(url, path, host=None, method="GET"):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, headers={"Host": host} if host else {})
    response = connection.getresponse()
    return response.status, response.read()


def saved(report):
    return {
        one["path"]: one["action"]
        for one in json.loads((report / "decisions.json").read_text())["decisions"]
    }


def wait(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def test_only_the_token_from_loopback_gets_only_listed_images(report, audited):
    with reviewing(report) as url:
        token = f"?{urlsplit(url).query}"
        assert url.startswith("http://127.0.0.1:")
        for path in ("/", "/original/0", "/decisions", "/nothing", "/?token=", "/?token=%C3%A9"):
            assert get(url, path)[0] == get(url, path, method="POST")[0] == 403
        for host in ("example.test", "127.0.0.1.example.test", "localhost@example.test"):
            assert get(url, f"/{token}", host)[0] == 403
        assert get(url, f"/{token}", "localhost:9999")[0] == 200
        for path in (
            "/original/../labels.csv",
            "/original/99999",
            "/original/-1",
            "/manifest.parquet",
            "/other/..",
            "/other/report",
        ):
            assert get(url, path + token)[0] == 404
        original = auditor.load(report).location + "/" + audited.samples.path[0]
        assert get(url, f"/original/0{token}") == (200, open(original, "rb").read())  # noqa: PTH123, SIM115
        assert Image.open(io.BytesIO(get(url, f"/thumbnail/0{token}")[1])).format == "JPEG"
        assert main(["review", str(report), "--no-browser", "--port", str(urlsplit(url).port)]) == 2


def test_a_damaged_file_of_decisions_is_left_as_it_is(report, capsys):
    (report / "decisions.json").write_text("{")
    assert main(["review", str(report), "--no-browser"]) == 2
    assert (
        report / "decisions.json"
    ).read_text() == "{" and "decisions.json" in capsys.readouterr().err


def test_two_tabs_and_two_servers_overwrite_nothing(report, opened):
    with reviewing(report) as first, reviewing(report) as second:
        tabs = [opened(first), opened(first), opened(second)]
        tabs[2].route("**/decisions*version*", lambda route: route.abort())  # It hears of nothing.
        for n, tab in enumerate(tabs):
            tab.locator("#browse-tiles .tile").nth(n).click()
            tab.keyboard.press("d")
            wait(tab, "#viewer .tally", "Saved")
        assert list(saved(report).values()) == ["drop"] * 3
        for key in ("ArrowLeft", "ArrowLeft", "k"):
            tabs[2].keyboard.press(key)
        wait(tabs[2], "#notice", "another tab")
        assert list(saved(report).values()) == ["drop"] * 3
        wait(tabs[0], "#viewer .tally", "3 to drop")
    tabs[0].locator("#viewer-actions button").first.click()
    wait(tabs[0], "#notice", "was not saved")
    assert "0 to keep" in tabs[0].inner_text("#viewer .tally")


def test_browsing_and_deciding_for_a_selection(report, audited, opened):
    table = audited.samples
    with reviewing(report) as url:
        page = opened(url)
        page.select_option("[name=split]", label="train")
        page.select_option("[name=column]", label="site")
        page.fill("[name=value]", NAME)
        page.keyboard.press("Tab")
        chosen = table[(table.split == "train") & (table["column:site"] == NAME)].path
        page.get_by_text(f"Select all {len(chosen)}", exact=True).click()
        page.click("#browse-drop")
        wait(page, "#browse .tally", "Saved")
        assert saved(report) == dict.fromkeys(chosen, "drop")
        page.click("#browse-undo")
        wait(page, "#browse .tally", "No choices")
        page.evaluate("choices.settled()")
        assert not saved(report)

        page.get_by_role("button", name="fish → house").click()
        wait(
            page,
            "#browse-count",
            f"{table.path.str.startswith('test/fish').sum()} images, fish → house",
        )
        page.click("#browse-filters [type=reset]")
        page.select_option("[name=order]", label="Most likely mislabelled")
        wait(
            page,
            "#browse-tiles .tile:first-child",
            table.path[table.label_error_probability.idxmax()],
        )

        page.select_option("[name=flag]", label="data/duplicates")
        wait(page, "#browse-count", "2 images")
        page.locator("#browse-tiles .tile").first.click()
        wait(page, "#viewer-near .tile:first-child", "twin.jpg")
        page.click("#viewer .large")
        assert (
            page.locator("#viewer .large img").evaluate("image => Number(image.style.scale)") >= 3
        )
        page.get_by_role("button", name="Find more").click()
        wait(page, "#browse-tiles .tile:nth-child(2)", "twin.jpg")

        page.get_by_role("button", name="Lasso").click()
        page.locator(".map-plot canvas").evaluate("canvas => canvas.scrollIntoView()")
        box = page.locator(".map-plot canvas").bounding_box()
        page.mouse.move(box["x"] + 2, box["y"] + 2)
        page.mouse.down()
        for x, y in ((0.5, 0.005), (0.5, 0.995), (0.005, 0.995)):
            page.mouse.move(
                box["x"] + x * box["width"], min(box["y"] + y * box["height"], 795), steps=3
            )
        page.mouse.up()
        wait(page, "#browse-count", "in the lasso")
        assert 0 < int(page.inner_text("#browse-all").split()[-1]) < len(table)


def test_keeping_all_spares_earlier_choices_and_a_new_audit_is_announced(report, audited, opened):
    with reviewing(report) as url:
        page = opened(url)
        page.locator("#browse-tiles input").first.check()
        page.click("#browse-drop")
        page.get_by_text(f"Select all {len(audited.samples)}", exact=True).click()
        page.click("#browse-keep")
        wait(page, "#notice", "1 earlier choice stayed")
        page.evaluate("choices.settled()")
        assert sorted(saved(report).values()) == ["drop", *["keep"] * (len(audited.samples) - 1)]
        (report / "report.json").touch()
        wait(page, "#notice", "This report has been replaced")
