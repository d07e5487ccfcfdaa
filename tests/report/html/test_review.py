import json

import pytest

from auditor import audit, cli, fix
from auditor.report import queue
from auditor.report.html.page import render_page
from auditor.results import Run, TargetSummary
from fixtures import datasets
from fixtures.browser import visit
from fixtures.results import AWKWARD_NAMES, make_report


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def export(page, folder):
    with page.expect_download() as download:
        page.locator(".export:visible").last.click()
    assert download.value.suggested_filename == "decisions.json"
    download.value.save_as(folder / "decisions.json")
    return json.loads((folder / "decisions.json").read_text(encoding="utf-8"))


def test_audit_fix_applies_a_review(browser, data, tmp_path):
    names = dict(zip(datasets.CLASSES, ["<script>", "=SUM(1)", "猫"], strict=True))
    for folder in list(data.glob("*/*")):
        folder.rename(folder.with_name(names[folder.name]))
    wrong = datasets.mislabel(data, 2, "train/猫", "train/<script>")
    (data / wrong[0]).rename(data / 'train/<script>/".jpg')
    wrong[0] = 'train/<script>/".jpg'
    datasets.leak(data, label="=SUM(1)")
    report, fixed = tmp_path / "my report", tmp_path / "fixed"
    with visit(browser, audit(data, select="data").save(report)) as seen:
        page = seen.page
        page.select_option("#filter-class", label="<script>")
        page.select_option("#filter-check", label="data/label-noise")
        paths = page.locator("#suspect-tiles .path").all_inner_texts()
        assert sorted(paths) == sorted(wrong)
        page.click("#suspects [data-review]")
        press(page, "s", "r")
        page.keyboard.type("=sum")
        press(page, "Enter")
        page.reload()
        assert page.locator("#suspect-tiles .choice").all_inner_texts() == ["→ 猫", "→ =SUM(1)"]
        export(page, tmp_path)
        command = f"audit fix '{report}' --decisions decisions.json"
        assert page.inner_text("#exported code") == command
    assert (seen.errors, seen.requests) == ([], [])
    decisions = tmp_path / "decisions.json"
    assert cli.main(["fix", str(report), "--out", str(fixed), "--decisions", str(decisions)]) == 0
    written = {path.read_bytes(): path.parent.name for path in fixed.rglob("*.jpg")}
    assert [written[(data / path).read_bytes()] for path in paths] == ["猫", "=SUM(1)"]


def test_the_export_is_exact_and_needs_no_storage(show, tmp_path):
    report = make_report(AWKWARD_NAMES)
    with show(report) as page:
        page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw 1 }})")
        page.reload()
        page.select_option("#filter-check", label="data/split-leakage")
        page.locator("#suspect-tiles .tile").nth(7).click()
        press(page, "k", "d", "ArrowLeft", "k", "d", "u", "ArrowRight", "r", "Escape", "d")
        assert "Export before you close" in page.inner_text("#viewer .tally")
        written = export(page, tmp_path)
    expected = [
        {**report.samples.loc[row, ["path", "content_hash", "label"]], "action": action}
        for row, action in [(247, "keep"), (248, "keep"), (250, "drop")]
    ]
    assert written == {"version": 1, "dataset": "flowers", "decisions": expected}


def test_several_targets_and_a_thousand_tags(show, tmp_path):
    report = make_report()
    tags = [f"tag {n}" for n in range(1000)]
    report.dataset.targets.append(TargetSummary("tags", tags, True))
    report.samples["target:tags"] = [["tag 1", "tag 2"]] * len(report.samples)
    with show(report) as page:
        page.get_by_role("button", name="Start the review").first.click()
        press(page, "s", "ArrowLeft", "2")
        for query in ("999", "tag 1"):
            page.keyboard.type(query)
            press(page, "Enter")
        press(page, "Shift+Enter")
        [decision] = export(page, tmp_path)["decisions"]
    assert decision["labels"] == {"label": ["daisy"], "tags": ["tag 2", "tag 999"]}


def test_filters_narrow_findings_and_an_image_enlarges(show):
    with show(make_report(neighbours={240: [0, 5]})) as page:
        page.select_option("#filter-split", label="val")
        page.select_option("#filter-class", label="daisy")
        assert page.locator(".finding:visible").count() == 1
        assert page.locator(".finding .strip:visible").count() == 3
        page.locator(".finding .tile").first.click()
        for part in ("val/daisy/0240.jpg", "data/split-leakage", "train/daisy/0005.jpg"):
            assert part in page.inner_text("#viewer")
        press(page, "Escape")
        page.locator(".priorities li a").nth(1).click()
        assert page.locator(".finding:target").is_visible()


def test_blind_labelling_ends_with_an_interval(show):
    with show(make_report(blind_sample=[0, 1, 2, 3])) as page:
        page.click("#blind-start")
        assert ".jpg" not in page.inner_html("#blind")
        for answer in ("dai", "dan", "ros", "tul"):
            page.keyboard.type(answer)
            press(page, "Enter")
        assert "75% (95% interval: 30% to 95%)" in page.inner_text("#blind")


def test_the_map_zooms_pans_and_shows_thumbnails(show):
    report = make_report()
    report.thumbnails = dict.fromkeys(range(300), report.thumbnails[0])
    with show(report) as page:
        canvas = page.locator(".map-plot canvas")
        canvas.scroll_into_view_if_needed()
        whole = canvas.evaluate("canvas => canvas.toDataURL()")
        page.get_by_label("Zoom in").click()
        zoomed = canvas.evaluate("canvas => canvas.toDataURL()")
        canvas.drag_to(canvas, target_position={"x": 200, "y": 200})
        assert len({whole, zoomed, canvas.evaluate("canvas => canvas.toDataURL()")}) == 3
        page.get_by_role("button", name="Reset").click()
        assert canvas.evaluate("canvas => canvas.toDataURL()") == whole
        x = report["data/embedding-map"].exhibits[0].x
        row = report["data/embedding-map"].exhibits[0].y.argmin()
        box = canvas.bounding_box()
        across = (x[row] - x.min()) / (x.max() - x.min()) * (box["width"] - 32)
        canvas.hover(position={"x": 16 + across, "y": box["height"] - 16})
        assert page.locator(".tooltip img").is_visible()


def test_a_notebook_frame_works_and_switches_to_dark(browser, tmp_path):
    (tmp_path / "cell.html").write_text(make_report()._repr_html_(), encoding="utf-8")
    with visit(browser, tmp_path / "cell.html") as seen:
        frame = seen.page.frame_locator("iframe")
        frame.get_by_role("link", name="Findings", exact=True).click()
        frame.get_by_role("button", name="Dark").click()
        colour = frame.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    assert (colour, seen.errors, seen.requests) == ("rgb(18, 20, 23)", [], [])


def test_without_images_no_picture_is_left():
    page = render_page(make_report(run=Run(no_images=True), blind_sample=[0])).decode()
    assert "data:image" not in page
    assert "--no-images" in page
    assert 'id="suspects"' in page


def test_a_capped_queue_says_so_and_serves_every_finding(monkeypatch):
    monkeypatch.setattr(queue, "MOST_PICTURED", 3)
    page = render_page(make_report()).decode()
    assert "3 most suspect of 41" in page
    assert '"queue":[[12],[240],[241]]' in page


def actions(page):
    return page.evaluate("choices.every().map(one => [one.path.slice(-8, -4), one.action])")


def test_undo_a_double_click_and_a_held_key_touch_only_what_was_seen(show):
    with show(make_report()) as page:
        page.click("#suspects [data-review]")
        press(page, "ArrowRight", "k", "ArrowLeft", "ArrowLeft", "d", "u")
        assert actions(page) == [["0240", "keep"]] and "0012.jpg" in page.inner_text("#viewer")
        page.get_by_role("button", name="D Drop").dblclick()
        assert actions(page) == [["0240", "keep"], ["0012", "drop"]]
        for _ in range(5):
            page.keyboard.down("d")
        assert actions(page) == [["0240", "drop"], ["0012", "drop"]]


def test_keep_leaves_another_targets_new_label(show):
    report = make_report()
    report.dataset.targets.append(TargetSummary("size", ["big", "small"], False))
    report.samples["target:size"] = [["big"]] * len(report.samples)
    with show(report) as page:
        page.click("#suspects [data-review]")
        press(page, "2", "s", "Enter", "k")
        assert page.evaluate("choices.every()[0].labels") == {"size": ["small"]}


def test_a_conflict_is_settled_as_a_group(browser, data, tmp_path):
    original = datasets.pictures(data, "train/fish")[0]
    wrong = datasets.copy(data, original, "test/house/copy.jpg")
    report = audit(data, select="data/duplicates,data/split-leakage", out=tmp_path / "report")
    with visit(browser, report.saved_to) as seen:
        seen.page.click("#suspects [data-review]")
        assert seen.page.locator(".member b").all_inner_texts() == ["test: house", "train: fish"]
        assert all(
            one.bounding_box()["width"] > 500 for one in seen.page.locator(".member img").all()
        )
        seen.page.get_by_role("button", name="fish is right").click()
        export(seen.page, tmp_path)
    changes = fix(report, tmp_path / "fixed", decisions=tmp_path / "decisions.json").changes
    assert [change[:2] for change in changes] == [
        ("relabelled", wrong),
        ("left out: identical copy", original),
    ]


def test_choices_on_images_that_left_the_page_are_exported(show, tmp_path):
    with show(make_report()) as page:
        page.click("#suspects [data-review]")
        press(page, "d")
        later = make_report()
        later.checks = [later["data/split-leakage"]]
        later.save(tmp_path)
        page.reload()
        assert [one["path"] for one in export(page, tmp_path)["decisions"]] == [
            "train/roses/0012.jpg"
        ]


def test_the_blind_test_goes_back_and_outlives_a_reload(show):
    with show(make_report(blind_sample=[0, 1, 2, 3])) as page:
        page.click("#blind-start")
        press(page, "Enter", "Enter")
        page.click("#blind-back")
        page.reload()
        page.click("#blind-start")
        assert page.inner_text("#blind-place").startswith("2 of 4")


def test_filters_count_past_the_cap(show, monkeypatch):
    monkeypatch.setattr(queue, "MOST_PICTURED", 3)
    with show(make_report()) as page:
        page.select_option("#filter-class", label="daisy")
        assert "8 flagged images (1 to review here)" in page.inner_text("#filter-count")


def test_an_identical_twin_is_the_most_alike(data):
    original = datasets.pictures(data, "train/fish")[0]
    datasets.copy(data, original, "train/fish/twin.jpg")
    report = audit(data, select="data/duplicates")
    first, second = report.findings[0].rows
    assert (report.neighbours[first][0], report.neighbours[second][0]) == (second, first)


def test_a_page_that_was_moved_gives_the_folder_as_the_audit_had_it(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    moved = make_report().save("reports/flowers").rename("report.html")
    with visit(browser, moved) as seen:
        assert seen.page.inner_text(".steps code") == "audit fix reports/flowers"
        assert seen.page.locator(".steps .elsewhere").is_visible()


def test_on_a_phone_the_buttons_stay_put_and_on_paper_the_checks_show(show):
    with show(make_report(), viewport={"width": 390, "height": 800}) as page:
        assert page.locator("nav").is_visible()
        assert page.locator(".chart text:visible").first.bounding_box()["height"] >= 10
        page.click("#suspects [data-review]")
        before = page.get_by_role("button", name="Drop").bounding_box()
        press(page, "k")
        assert page.get_by_role("button", name="Drop").bounding_box() == before
        press(page, "Escape")
        page.emulate_media(media="print")
        assert "There is no test split." in page.inner_text("#checks")
        assert not page.locator(".filters").is_visible()


@pytest.mark.parametrize(
    ("key", "left"),
    [("s", ["test/house/copy.jpg"]), ("k", ["test/house/copy.jpg", "train/house/train_000.jpg"])],
)
def test_a_choice_for_a_group_leaves_a_members_new_label(browser, data, tmp_path, key, left):
    datasets.copy(data, "train/fish/train_000.jpg", "test/fish/copy.jpg")
    (data / "train/house/train_000.jpg").unlink()
    report = audit(data, select="data/split-leakage", out=tmp_path / "report")
    with visit(browser, report.saved_to) as seen:
        seen.page.evaluate(
            "choices.set([...IMAGES.values()].filter(({split}) => split == 'train')"
            ".map((image) => [image, deciding.relabelled(image, [[0, ['house']]])]))"
        )
        seen.page.click("#suspects [data-review]")
        press(seen.page, key)
        export(seen.page, tmp_path)
    fix(report, fixed := tmp_path / "fixed", decisions=tmp_path / "decisions.json")
    picture = (data / "test/fish/copy.jpg").read_bytes()
    assert [p for p in datasets.pictures(fixed) if (fixed / p).read_bytes() == picture] == left


def test_images_of_a_shifted_class_index_are_not_offered_for_review(data):
    datasets.copy(data, "train/fish/train_000.jpg", "train/aardvark/000.jpg")
    report = audit(data, select="data/loader-mismatch")
    assert len(report.checks[0].findings[0].rows) and not queue.review_queue(report).cases
