"""When one of these fails, see “A text on a page” in CONTRIBUTING.md."""

import re
from collections import Counter

import polib

from evalsite.locale.extract import LOCALE, updated_catalogues
from tests.programs import needs

PO = LOCALE / "zh_Hans/LC_MESSAGES/django.po"
CATALOGUE = [entry for entry in polib.pofile(PO) if not entry.obsolete]
PLACEHOLDER = r"%(?:\(\w+\))?[.\d]*[sdgfr%]"
KEPT_AS_IT_IS = re.compile(rf"{PLACEHOLDER}|\{{\w+\}}|</?[a-z][^>]*>|`[^`]+`|&\w+;")


def translations(entries):
    return {
        (each.msgctxt, each.msgid, each.msgid_plural): each.msgstr or each.msgstr_plural.get(0)
        for each in entries
    }


@needs("xgettext")
def test_the_catalogue_holds_just_the_messages_of_the_source():
    wanted = translations(polib.pofile(updated_catalogues()[PO]))
    assert wanted.keys() ^ translations(CATALOGUE).keys() == set()
    assert {"contain {value}", "Text to look for"} <= {message for _, message, _ in wanted}


def test_every_message_is_translated():
    assert [entry.msgid for entry in CATALOGUE if not entry.translated()] == []


def test_the_compiled_file_is_up_to_date():
    assert translations(polib.mofile(PO.with_suffix(".mo"))) == translations(CATALOGUE)


def test_placeholders_markup_and_code_are_kept():
    def kept(text):
        return Counter(KEPT_AS_IT_IS.findall(text))

    pairs = [(many or one, text) for (_, one, many), text in translations(CATALOGUE).items()]
    assert [(english, text) for english, text in pairs if kept(english) != kept(text)] == []


def test_an_error_is_never_called_a_wrong_answer():
    about_errors = [
        text for (_, one, _), text in translations(CATALOGUE).items() if "error" in one.lower()
    ]
    assert about_errors and [text for text in about_errors if "错误" in text] == []
