import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import crowdfit
from crowdfit import InputError, simulate
from crowdfit._features import image_files, images
from crowdfit._features.image_files import image_table, open_image

transformers = pytest.importorskip("transformers")
TRUTH = np.array(["red", "blue"] * 20)
TRAIN = ("train", "labels.csv", "--images", "photos", "--method", "ma-lfc", "--out", "fit")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A one-layer DINOv2 with random weights."""
    import torch

    folder = tmp_path_factory.mktemp("encoder")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    torch.manual_seed(0)
    config = transformers.Dinov2Config(image_size=28, patch_size=14, **sizes)
    transformers.Dinov2Model(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": {"shortest_edge": 28}}))
    return folder


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    """Noisy red and blue squares, with simulated labels."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CROWDFIT_CACHE", str(tmp_path / "cache"))
    Path("photos").mkdir()
    rng = np.random.default_rng(0)
    for item, colour in enumerate(TRUTH):
        pixels = rng.integers(0, 100, (20, 30, 3), dtype=np.uint8)
        pixels[..., 0 if colour == "red" else 2] += 150
        Image.fromarray(pixels).save(f"photos/{item}.png")
    y = simulate.confusion_annotators(TRUTH, [0.9, 0.8, 0.8], random_state=0)
    y.to_frame().write_csv("labels.csv")
    return y


def test_a_folder_is_learned_from_and_predicted_by_stem_from_the_cache(run, encoder, monkeypatch):
    run(*TRAIN, "--embed", encoder)
    shutil.copytree("photos", "elsewhere")
    monkeypatch.setattr(images, "_encode", None)
    run("predict", "fit", "--images", "elsewhere", "--out", "new.csv")
    assert pl.read_csv("new.csv").sort("item")["label"].to_list() == TRUTH.tolist()
    pl.read_csv("labels.csv").head(9).write_csv("some.csv")
    run("predict", "fit", "--images", "photos", "--labels", "some.csv", "--out", "both.csv")
    assert pl.read_csv("both.csv")["votes"].to_list() == [3] * 3 + [0] * 37


def test_python_takes_a_column_of_paths_beside_other_features(photos, encoder):
    paths = [f"photos/{item}.png" for item in photos.items]
    X = pl.DataFrame({"file": paths, "size": np.arange(40) % 3})
    model = crowdfit.MALFC().fit(X, photos, image="file", embed=str(encoder))
    assert model.score(X, TRUTH) == 1
    alone = crowdfit.MALFC().fit(X.drop("size"), photos, image="file", embed=str(encoder))
    assert alone.predict([Path(paths[1])]).tolist() == ["blue"]


def test_an_id_is_a_name_a_stem_or_a_path_and_never_two_files():
    Path("photos/more").mkdir()
    shutil.copy("photos/1.png", "photos/more/1.png")
    shutil.copy("photos/2.png", "photos/more/x.JPG")
    ids = np.array(["3", "4.png", "more/1.png", "more\\1.png", "x", "absent"], dtype=object)
    table = image_table(Path("photos"), ids, others=False)
    names = ["3.png", "4.png", "more/1.png", "more/1.png", "more/x.JPG"]
    assert table["image"].to_list() == [f"photos/{name}" for name in names]
    shutil.copy("photos/2.png", "photos/more/x.png")
    with pytest.raises(InputError, match="'x' could be any"):
        image_table(Path("photos"), ids, others=False)


def test_files_and_linked_folders_that_are_left_out_are_named(run, encoder):
    Path("new").mkdir()
    for name in ("a.png", "b.heic", ".hidden"):
        shutil.copy("photos/1.png", f"new/{name}")
    Path("new/linked").symlink_to("../photos")
    run(*TRAIN, "--embed", encoder)
    result = run("predict", "fit", "--images", "new", "--out", "new.csv")
    assert "Left out 2 files in new: 'b.heic', 'linked'." in result.stderr
    assert "for 1 item to" in result.stdout


def test_rotation_transparency_and_sixteen_bits_give_the_picture_that_people_see():
    upright, exif = Image.open("photos/0.png"), Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    assert np.array_equal(open_image("turned.png", 28), upright)
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save("clear.png")
    assert np.min(open_image("clear.png", 28)) == 255
    Image.fromarray(np.array([[1000, 2000, 4000]], np.uint16)).save("scan.png")
    assert np.asarray(open_image("scan.png", 28))[0, :, 0].tolist() == [0, 85, 255]


@pytest.mark.parametrize("fault", ["text", "cut", "large", "missing"])
def test_a_bad_file_is_named(run, encoder, monkeypatch, fault):
    path = Path("photos/7.png")
    if fault == "large":
        monkeypatch.setattr(image_files, "MAX_PIXELS", 1000)
        Image.new("RGB", (40, 40)).save(path)
    elif fault == "missing":
        path.unlink()
    else:
        path.write_bytes(b"not found" if fault == "text" else path.read_bytes()[:400])
    error = run(*TRAIN, "--embed", encoder, status=2).stderr
    assert ("match no image: '7'" if fault == "missing" else "photos/7.png") in error


def test_the_report_shows_small_upright_thumbnails_and_no_paths(photos, encoder):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (800, 400), "red").save("photos/turned.jpg", exif=exif, comment="someone")
    X = pl.DataFrame({"file": ["photos/turned.jpg", *(f"photos/{n}.png" for n in range(1, 40))]})
    model = crowdfit.MALFC().fit(X, photos, image="file", embed=str(encoder))
    result = crowdfit.audit(model, photos, X)
    crowdfit.write_report(result, "report.html")
    page = Path("report.html").read_text("utf-8")
    drawn = dict(re.findall(r'>(\d+)</button><img [^>]*"data:image/jpeg;base64,([^"]+)"', page))
    assert len(drawn) == 40
    assert Image.open(io.BytesIO(base64.b64decode(drawn["0"]))).size == (96, 192)
    assert b"someone" not in base64.b64decode(drawn["0"])
    assert "photos" not in page
