"""The checks on a table's values must not refuse, or change, a table that has nothing wrong."""

import random
import uuid

import polars as pl
import pytest

from crowdfit import InputError
from crowdfit._read.item_tables import read_features, read_gold

PEOPLE = [
    "Max Li",
    "min",
    "Sharon",
    "Stan",
    "ana",
    "gpt-4o",
    "JW",
    "Eli",
    "bo",
    "Kim",
    "Raj",
    "Zoe",
]
CLASSES = [[0, 1], [1, 2, 3, 4, 5], ["yes", "no"], ["cat", "dog", "bird"], list(range(10))]
IDS = [
    lambda rng, n: str(n),
    lambda rng, n: f"img_{n:04}.jpg",
    lambda rng, n: str(uuid.UUID(int=rng.getrandbits(128))),
    lambda rng, n: "".join(rng.choices("adelmnot", k=9)),
]
EXTRAS = {
    "timestamp": lambda rng: f"2024-03-{rng.randint(10, 28)} 10:{rng.randint(10, 59)}:00",
    "seconds": lambda rng: rng.randint(2, 60),
    "confidence": lambda rng: rng.randint(1, 5),
    "text": lambda rng: " ".join(rng.choices(["it", "broke", "again", "works", "late"], k=9)),
}


def votes_of(sheet):
    return sorted(
        sheet.cast(pl.String).unpivot(index=sheet.columns[0]).drop_nulls().rows(),
    )


def ordinary_sheet(rng):
    """Annotators of like skill, up to faultless. Some are twins, and some skip items."""
    classes, right = rng.choice(CLASSES), rng.choice([0.6, 0.8, 0.97, 1])
    size, make_id = rng.choice([2, 3, 5, 12]), rng.choice(IDS)
    weights = [rng.choice([1, 0.4]) ** k for k in range(len(classes))]
    truth = rng.choices(classes, weights, k=rng.choice([5, 8, 12, 30, 100]))
    names = rng.choice([rng.sample(PEOPLE, size), [f"coder{n}" for n in range(size)]])
    cells = [[t if rng.random() < right else rng.choice(classes) for t in truth] for _ in names]
    if rng.random() < 0.2:
        cells[-1] = cells[0]
    gaps = rng.choice([0, 0, 0.15, 0.6])
    cells[2:] = [[None if rng.random() < gaps else cell for cell in own] for own in cells[2:]]
    ids = {
        rng.choice(["item", "id", "image", "case"]): [make_id(rng, n) for n in range(len(truth))]
    }
    return pl.DataFrame(ids | dict(zip(names, cells, strict=True)))


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_an_ordinary_table_is_read_as_it_is(shape, save, read):
    for seed in range(120):
        rng = random.Random(seed)
        table = sheet = ordinary_sheet(rng)
        if shape == "long":
            table = pl.DataFrame(
                votes_of(sheet), [sheet.columns[0], "user_id", "score"], orient="row"
            )
        for name in rng.sample(list(EXTRAS), rng.randint(0, 2)):
            table = table.with_columns(pl.Series(name, [EXTRAS[name](rng) for _ in table.rows()]))
        assert read(save(table.write_csv())).votes == votes_of(sheet), seed


def sheet_of(key, ids=None, **columns):
    size = len(next(iter(columns.values())))
    return pl.DataFrame({key: ids or [f"t{n}" for n in range(size)], **columns})


def noisy(truth, seed, right=0.7):
    rng, classes = random.Random(seed), sorted(set(truth))
    return [t if rng.random() < right else rng.choice(classes) for t in truth]


def careless(seed):
    rng = random.Random(seed)
    return [t if rng.random() < 0.55 else rng.randrange(50) for t in [0, 0, 0, 1] * 12]


BITS = [n * n % 7 % 2 for n in range(60)]
GRADES = [n * 7 % 11 % 5 + 1 for n in range(60)]
ALIKE = [0, 0, 1, 0, 1, 0, 0]
LAST = [*[None] * 6, 1]
RARE = [0, 1, 0, 1, 2, *[0] * 20]
ORDINARY = {
    "a faultless annotator among lettered ones": sheet_of(
        "item", **{f"Rater {c}": noisy(GRADES, c) for c in "ABCDEFGH"}, **{"Rater I": GRADES}
    ),
    "a last item whose annotators saw no other": sheet_of(
        "item", list("abcdefg"), **{n: [*ALIKE[:6], None] for n in ("ana", "bo")}, cy=LAST, di=LAST
    ),
    "a last item that starts like a statistic": sheet_of(
        "word", [*"abcdef", "model"], ana=ALIKE, bo=ALIKE, cy=ALIKE
    ),
    "an oddly named last item with the commonest word": sheet_of(
        "item", [*"123456", "practice"], **{n: ["ab"[bit] for bit in ALIKE] for n in ("ana", "bo")}
    ),
    "an oddly named last item that one annotator skipped": sheet_of(
        "item", [*"123456", "practice"], ana=ALIKE, bo=ALIKE, cy=[*ALIKE[:6], None]
    ),
    "careless annotators of many classes, with 0 the commonest": sheet_of(
        "item", **{name: careless(name) for name in PEOPLE[2:6]}
    ),
    "a last file without a number": sheet_of(
        "image", [*(f"{n}.jpg" for n in range(6)), "dusk.jpg"], ana=ALIKE, bo=ALIKE
    ),
    "a rare grade that is the sum of two above": sheet_of("item", ana=RARE, bo=RARE),
    "a last item of zeros and one stray grade": sheet_of(
        "word", list("abcdefgh"), ana=[*ALIKE, 9], **{n: [*ALIKE, 0] for n in ("bo", "cy", "di")}
    ),
    "one class on a short sheet": sheet_of(
        "item", ana=[0, 1, 0] * 4, bo=[0, 1, 0, 0, 0, 0] * 2, cy=[0] * 12
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_a_chance_likeness_to_a_summary_changes_nothing(name, save, read):
    assert read(save(ORDINARY[name].write_csv())).votes == votes_of(ORDINARY[name])


def test_a_share_of_one_half_does_not_match_both_classes(save, read):
    sheet = sheet_of("item", ana=noisy(BITS, 1), bo=noisy(BITS, 2))
    table = sheet.with_columns(source=pl.Series(["web", "mail", "app"] * 20))
    assert read(save(table.write_csv())).votes == votes_of(sheet)


def test_max_is_asked_about_only_as_the_maximum(save, read):
    sheet = sheet_of("item", **{name: noisy(GRADES[:8], name, 0.6) for name in ("ana", "bo", "cy")})
    with pytest.raises(InputError, match="'Max' equals the maximum"):
        read(save(sheet.with_columns(Max=pl.max_horizontal("ana", "bo", "cy")).write_csv()))


def test_biased_annotators_beside_a_time_are_never_turned_into_items(save, read):
    lenient, strict = ([bit if n % 5 == 0 else c for n, bit in enumerate(BITS)] for c in (1, 0))
    times = pl.Series([f"2024-03-01 10:{n:02}:00" for n in range(60)])
    sheet = sheet_of("image", ana=lenient, bo=strict, cy=noisy(BITS, 0))
    result = read(save(sheet.with_columns(timestamp=times).write_csv()))
    assert result.votes == votes_of(sheet)
    assert "Each row may be an annotator's" in result.warnings
    with pytest.raises(InputError, match="Each row may be an annotator's"):
        read(save(sheet.rename({"image": "id"}).with_columns(timestamp=times).write_csv()))
    crowd = sheet_of("image", **{name: [len(name) % 2] * 5 + [1] for name in PEOPLE})
    with pytest.raises(InputError, match="Each row may be an annotator's"):
        read(save(crowd.with_columns(timestamp=times[:6]).write_csv()))


def test_file_names_are_never_a_forms_respondents(save, read):
    cells = {name: [1] * 8 for name in PEOPLE[:4]}
    cells |= {"Kim": [1, 5, 5, 5, 4, 4, 2, 1], "Raj": [2, 2, 1, 1, 1, 1, 1, 2]}
    sheet = sheet_of("name", [f"img_{n}.jpg" for n in range(8)], **cells)
    times = pl.Series([f"2024-03-01 10:{n:02}:00" for n in range(8)])
    assert read(save(sheet.with_columns(timestamp=times).write_csv())).votes == votes_of(sheet)


def test_a_row_that_is_a_footer_or_an_item_is_asked_about(save, read):
    sheet = sheet_of("item", ana=ALIKE, bo=ALIKE)
    assert read(save(f"{sheet.write_csv()}Median,0,0\n")).votes == votes_of(sheet)
    for rows in ("practice,0,0\n", "total recall,0,0\n", "practice,0,0\nMean,0.29,0.29\n"):
        path = save(sheet.write_csv() + rows)
        with pytest.raises(InputError, match=r"is named unlike the others.*input_format='wide'"):
            read(path)
        assert len(read(path, input_format="wide").y) == 8


def test_an_odd_last_id_beside_a_new_word_is_no_remark(save):
    rows = "".join(f"t{n},word {n % 2}\n" for n in range(8))
    assert len(read_gold(save(f"item,label\n{rows}practice,rare\n"))) == 9
    assert len(read_features(save(f"item,text\n{rows}practice,It broke\n"))) == 9


def test_sums_are_a_footer_though_another_column_has_such_numbers(save, read):
    sheet = sheet_of("item", ana=noisy(BITS, 1), bo=noisy(BITS, 2))
    table = sheet.with_columns(seconds=pl.int_range(60) % 50)
    footer = f"Grand total,{sheet['ana'].sum()},{sheet['bo'].sum()},\n"
    assert read(save(table.write_csv() + footer)).votes == votes_of(sheet)
