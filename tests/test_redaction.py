import json
import random
import re
import string

import pytest
from stdnum import iban, luhn

from servers import model, reply, verdict
from trace_files import chat, imported, lines_of, otlp, said, span, write_traces
from trialbook.api.reviewing import label, review
from trialbook.records.redaction import RedactionSettings
from trialbook.redaction.personal import Redactor


def redacted(value):
    return Redactor(RedactionSettings()).redact(value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mail o'hara+shop@mail.co.uk.", "Mail person1@example.com."),
        ("<josé@correo.es>", "<person1@example.com>"),
        ("邮箱是li@qq.com谢谢", "邮箱是person1@example.com谢谢"),
        ("/u?to=a%40b.org&x=1", "/u?to=person1@example.com&x=1"),
        (r'"hi\nann@b.org"', r'"hi\nperson1@example.com"'),
        (r'{"first_name": "Jos\u00e9"} \u89c1Jos\u00e9', r'{"first_name": "Name1"} \u89c1Name1'),
        (r"username=nancy in C:\nancy", r"username=user-1 in C:\user-1"),
        ("(415) 555-2671, or +14155552671", "+1 202-555-0101, or +1 202-555-0101"),
        ("(4155552671)", "(+1 202-555-0101)"),
        ("020 7946 0958 / +44 (0)20 7946 0958", "+1 202-555-0101 / +1 202-555-0101"),
        ("WA 0812-3456-7890", "WA +1 202-555-0101"),
        ("Tel.030/1234567", "Tel.+1 202-555-0101"),
        ("06 12 34 56 78 le 3 mai", "+1 202-555-0101 le 3 mai"),
        ("my mobile is 98765 43210", "my mobile is +1 202-555-0101"),
        ("4111 1111 1111 1111 12/27", "4000000000000010 12/27"),
        ("4111-1111-1111-1111=4111111111111111", "4000000000000010=4000000000000010"),
        ("3782 822463 10005 415-555-2671", "4000000000000010 +1 202-555-0101"),
        ("to DE89 3704 0044 0532 0130 00 by May", "to GB75TEST00000000000001 by May"),
        ("account number 12345678, routing 021000021", "account number 00000001, routing 00000002"),
        ("card-4111111111111111 2a02::ffb", "card-4000000000000010 2001:db8::1"),
        ("call 555-0134 on account 123456789012", "call +1 202-555-0101 on account 00000001"),
        (f"::ffff:1.2.3.4 sk-{'x' * 30}", "2001:db8::1 key-1"),
        ("SSN 078-05-1120", "SSN 000-00-0001"),
        ("from 8.8.4.4:443 and 2a00:1450::200e.", "from 192.0.2.1:443 and 2001:db8::2."),
        ("IP:10.1.2.3", "IP:192.0.2.1"),
        ("Authorization: Bearer abcDEF123456xyz", "Authorization: Bearer key-1"),
        ("postgres://app:s3cr3t@db/x", "postgres://app:key-1@db/x"),
        ("postgres://app:s3cr3t@db.corp.io/x", "postgres://app:key-1@db.corp.io/x"),
        ("My password is hunter22. Try hunter22!", "My password is key-1. Try key-1!"),
        ("**Password:** hunter22, **User ID**: li_36", "**Password:** key-1, **User ID**: user-1"),
        (
            "| User ID | li_36 |\n**Full name:** Mia Li",
            "| User ID | user-1 |\n**Full name:** Name1 Name2",
        ),
        ("CVV 123, PIN: 4821", "CVV key-1, PIN: key-2"),
        ("/f?sig=AbCdEf0123456789%2B&v=2", "/f?sig=key-1&v=2"),
        ("my number is 98765 43210", "my number is +1 202-555-0101"),
        ("DB_PASSWORD=swordfish", "DB_PASSWORD=key-1"),
        ("-----BEGIN PRIVATE KEY-----\nMII/4+A=\n-----END PRIVATE KEY----- ok", "key-1 ok"),
        ("My name is Will Turner, I will wait", "My name is Name1 Name2, I will wait"),
        ("{'first_name': 'Ann'} Ann's", "{'first_name': 'Name1'} Name1's"),
        ("{'name': 'Ann Lee', 'dob': 0} Ann", "{'name': 'Name1 Name2', 'dob': 0} Name1"),
        ("User(email=None, name='Ann')", "User(email=None, name='Name1')"),
        ("Name: Ann\nPhone: none", "Name: Name1\nPhone: none"),
        ("To: Ann Lee <a@b.org>", "To: Name1 Name2 <person1@example.com>"),
        ("İİİİ, nama saya Budi, rekening 1234567890", "İİİİ, nama saya Name1, rekening 00000001"),
        ("password: p@s;w(o)&1, ok", "password: key-1, ok"),
        ("Uid=a;Pwd=Hunter22;Port=1", "Uid=a;Pwd=key-1;Port=1"),
        ("curl -u bob:hunter22 /?key=AbCdEf1234567890", "curl -u bob:key-1 /?key=key-2"),
        (
            "my\xa0name\xa0is\xa0Ann, 020\u202f7946\xa00958",
            "my\xa0name\xa0is\xa0Name1, +1 202-555-0101",
        ),
        ("OTP is 482913", "OTP is key-1"),
        ("card 4111 1111 1111 1112", "card 4000000000000010"),
        ("(11) 91234-5678", "+1 202-555-0101"),
        ("卡\uff14" + "\uff11" * 15 + "\uff0c好", "卡4000000000000010\uff0c好"),
    ],
)
def test_personal_data_gets_a_stand_in_of_its_own_form(text, expected):
    assert redacted(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "order 41822 of 2026-08-05 10:30:15, or 05.08.2026 0930, for $1,234.56 or 0.123456789",
        "product id 6086499569, invoice #0012345678, at 1780000000 or 1780000000123",
        "550e8400-e29b-41d4-a716-446655440000 and 4bf92f3577b34da6a3ce929d0e0e4736",
        "version 1.2.3.4 on 127.0.0.1, a[1::2], std::vector, 10 20 30 40 50 60",
        "The password is wrong; the token expired. Basic understanding is a key requirement.",
        "sk-learn-compatible-estimators and @channel, max_tokens: 4096",
        "{'name': 'Blue Shirt', 'size': 3}. Product name: Red Hat, sent by email",
        "Flight HAT136 leaves 2024-05-20T07:00:00 from gate 12",
    ],
)
def test_ordinary_text_stays_as_it_is(text):
    assert redacted(text) == text


def test_a_value_has_one_stand_in_throughout_a_case_so_that_its_checks_hold():
    case = {
        "input": "Send it to Ann@Mail.org, not bo@mail.org. I am zed77.",
        "must_call": [{"name": "send", "arguments": {"to": "ann@mail.org", "user_id": "zed77"}}],
        "must_not_include": "bo@mail.org",
    }
    assert redacted(case) == {
        "input": "Send it to person1@example.com, not person2@example.com. I am user-1.",
        "must_call": [
            {"name": "send", "arguments": {"to": "person1@example.com", "user_id": "user-1"}}
        ],
        "must_not_include": "person2@example.com",
    }


def test_names_that_the_trace_carries_are_replaced_and_reported(project):
    profile = {"name": "Imogen Vasquez", "email": "iv@mail.org", "address1": "9 Elm Row"}
    log = chat("t", "IMOGEN here, of 9 Elm Row", "Hello Ms Vasquez", ("profile", {}, profile))
    assert imported(project, log)["redacted"] == {"name": 2, "address": 1}
    (draft,) = lines_of(project)
    assert draft["input"] == "Name1 here, of 1 Example Street"
    assert "imogen" not in draft["id"]


LABELS = (
    "api_key access_key secret_key private_key license_key account_key passphrase pwd secret token "
    "authorization cookie cvc user_id customer_id member_id patient_id employee_id first_name "
    "last_name full_name given_name family_name middle_name surname holder_name client_name "
    "passenger_name guest_name contact_name recipient_name sender_name phone mobile card_number "
    "iban routing_number street address_1"
)


def test_a_label_in_text_announces_what_a_field_of_that_name_holds():
    for name in LABELS.split():
        assert "Zq7xy" not in json.dumps(redacted({name: "Zq7xy"})), name
        assert "Zq7xy" not in redacted(f'{name.replace("_", " ")}: "Zq7xy"'), name
    assert redacted("secret key: abc123") == "secret key: key-1"


def test_fields_are_told_apart_by_what_they_hold():
    buyer = {"name": "Ann", "phone": None, "shipping_address": "9 Elm Row, Leeds"}
    call = {"client": "web", "address": "db:5432", "name": "Roma", "phone": None, "rating": 4}
    assert redacted([buyer, call]) == [
        {"name": "Name1", "phone": None, "shipping_address": "1 Example Street"},
        call,
    ]


def test_own_patterns_map_to_values_that_the_test_backend_knows(project):
    project.settings(
        '[redaction]\nkeep = ["help@shop.test"]\nskip = ["ip"]\n'
        "[redaction.patterns.order]\n"
        "match = 'order (?P<value>\\d{5})'\n"
        'use = ["10001", "10002"]\n'
    )
    text = "order {}, order 10001, order {}; {} again. help@shop.test 8.8.8.8"
    imported(project, chat("t", text.format(41822, 77310, 41822)))
    assert lines_of(project)[0]["input"] == text.format(10002, "order-1", 10002)


def test_redaction_is_turned_off_only_on_request(project):
    imported(project, chat("a", "I am a@b.org"), options=["--no-redact"])
    project.settings("[redaction]\nenabled = false")
    imported(project, chat("b", "Call +14155552671"))
    assert [draft["input"] for draft in lines_of(project)] == ["I am a@b.org", "Call +14155552671"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("[redaction.patterns.a]\nmatch = '('", "broken regular expression"),
        ('[redaction]\nregions = ["UK"]', 'unknown region "UK"'),
        ('[redaction]\nskip = ["emails"]', "emails"),
        ("[redaction]\nkep = []", 'did you mean "keep"'),
    ],
)
def test_a_wrong_setting_is_refused_with_its_line(project, setting, message):
    project.settings(setting)
    refusal = project.refusal("import", "traces", "x")
    assert re.search(r"trialbook.toml:\d", refusal) and message in refusal


class Planted:
    """Private values of every kind, in text that puts them in all sorts of company."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        digits, letters = self.digits, self.letters
        card = chance.choice(["4", "51", "55"]).ljust(2, "7") + digits(13)
        card += luhn.calc_check_digit(card)
        account = digits(18)
        account = f"DE{iban.calc_check_digits('DE00' + account)}{account}"
        self.user, self.name = f"u_{letters(8)}", f"{letters(7)} {letters(9)}".title()
        self.values = [
            f"{letters(6)}.{letters(5)}@{letters(7)}.{chance.choice(['com', 'co.id'])}",
            chance.choice(["({}) {}-{}", "{}.{}.{}", "+1 {} {} {}"]).format(415, 736, digits(4)),
            chance.choice(["+62 812-{}-{}", "+44 20 {} {}", "0812{}{}"]).format(7946, digits(4)),
            chance.choice(["", " ", "-"]).join(re.findall("....", card)),
            chance.choice([account, iban.format(account)]),
            ".".join(str(chance.randint(128, 250)) for _ in range(4)),
            f"2a02:{chance.randrange(4096, 65536):x}::{chance.randrange(4096, 65536):x}",
            chance.choice(["sk-ant-api03-", "sk-proj-", "ghp_", "xoxb-"]) + letters(30) + digits(3),
            f"ORD-{digits(7)}",
            self.user,
            self.name,
        ]

    def digits(self, count):
        return "".join(self.chance.choices(string.digits, k=count))

    def letters(self, count):
        return "".join(self.chance.choices(string.ascii_lowercase, k=count))

    def text(self):
        frames = (
            "{}",
            "{}.",
            "({})",
            '"{}"',
            "**{}**",
            "x={};",
            "order 12, {}",
            "见{}。",
            "{} 3 ok",
        )
        values = self.chance.sample(self.values, len(self.values))
        framed = [self.chance.choice(frames).format(value) for value in values]
        return "".join(each + self.chance.choice([" ", "\n", ", ", "\t"]) for each in framed)

    @property
    def profile(self):
        return {"user_id": self.user, "full_name": self.name}

    def survivors(self, written):
        """Also with other separators or letter case, and either half of the name."""
        found = []
        for value in [*self.values, *self.name.split()]:
            pattern = r"[\W_]{0,3}".join(re.findall(r"[^\W_]", value)[-14:])
            found += re.findall(pattern, written, re.I)
        return found


def test_a_planted_value_gets_the_same_stand_in_whatever_stands_beside_it():
    for seed in range(50):
        planted, redactor = Planted(seed), Redactor(RedactionSettings())
        del planted.values[-3:]  # These need a setting, or a field that names them.
        redactor.redact([planted.text(), json.dumps(planted.text()), planted.text()])
        assert redactor.replaced.total() == len(planted.values), seed


ORDERS = "[redaction.patterns.order]\nmatch = 'ORD-\\d+'\n"


def for_git(project):
    """The names and contents of all that git would take, other than the files that were given."""
    project.git("init", "--quiet")
    names = project.git("ls-files", "--others", "--exclude-standard", "evals").splitlines()
    return {name: name + (project.root / name).read_text() for name in names}


def traces_holding(planted, name):
    text, profile = planted.text, planted.profile
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": said("user", text()),
        "gen_ai.output.messages": said("assistant", text()),
        "user.id": planted.user,
        "user.full_name": planted.name,
    }
    step = {"source": "agent", "message": text()}
    log = chat(f"{name} {planted.values[0]}", text(), text(), ("find", {}, profile), error=text())
    log["messages"] += chat("", text(), text())["messages"]
    langfuse = {
        "id": name,
        "userId": planted.user,
        "metadata": {"customer": {"name": planted.name}},
    }
    history = chat("", text(), text())["messages"] + chat("", text())["messages"][:1]
    return [
        log,
        otlp(span(1, 0, attributes, trace=name, status={"code": 2, "message": text()})),
        {"trace": langfuse | {"id": f"l{name}", "input": json.dumps(history), "output": text()}},
        {
            "schema_version": "ATIF-v1.6",
            "extra": profile,
            "steps": [{"source": "user", "message": json.dumps({"ticket": text()})}, step],
        },
    ]


@pytest.mark.parametrize("suite", ["cases.jsonl", "cases.yaml", "cases.csv"])
def test_no_planted_value_survives_in_drafts_or_in_the_suite(project, suite):
    project.settings(ORDERS)
    people = [Planted(f"{suite} {number}") for number in range(6)]
    records = [
        each for n, person in enumerate(people) for each in traces_holding(person, f"{n:032}")
    ]
    assert imported(project, *records, options=["--keep-duplicates"])["drafts"] == len(records)
    assert len(people[0].survivors(json.dumps(records))) > 50
    written = for_git(project)
    project.cli("accept", "--all", "--suite", f"evals/{suite}", code=0)
    written |= for_git(project)
    assert written.keys() == {"evals/drafts.jsonl", f"evals/{suite}"}
    assert [each for person in people for each in person.survivors("".join(written.values()))] == []


def test_no_planted_value_survives_in_labels_failures_or_the_baseline(project, agent, provider):
    project.settings(ORDERS)
    project.git("init", "--quiet")
    people = [Planted(f"stored {number}") for number in range(3)]
    cases = [
        {
            "id": f"c{n}",
            "input": f"{n} {each.text()}",
            "rubric": each.text(),
            "expected": each.text(),
        }
        for n, each in enumerate(people)
    ]
    suite = write_traces(project, *cases, name="private.jsonl")

    def answer(request):
        person = people[int(request.json["input"][0])]
        return reply(person.text(), {"name": "profile", "result": person.profile})

    agent.answer = answer
    project.cli("baseline", suite, "--repeats", 3, code=0)
    provider.answer = model(lambda body: verdict("fail", reason=people[0].values[0]))
    project.cli("run", suite, "--repeats", 1, code=1)
    for item in review().items:
        label(item.key, "fail", people[int(item.case_id[1])].text()[:590].rpartition("\n")[0])
    for case_id, trial in project.sql(
        "SELECT case_id, min(trial_id) FROM trials WHERE status = 'fail' GROUP BY 1"
    ):
        person = people[int(case_id[1])]
        project.cli("failures", "add", trial, "--layer", "state", code=0)
        text = f"{json.dumps(person.profile)} {person.text()}"
        project.cli("failures", "add", text, person.text(), "context", code=0)
        cell = " ".join(text.split())
        table = f"| Task | What happened | Layer |\n|-|-|-|\n| Also {cell} | {cell} | state |\n"
        project.cli("failures", "add", project.write("table.md", table), code=0)
    for number, entry in enumerate(lines_of(project, "evals/failures.jsonl")):
        project.cli("failures", "promote", entry["id"], "--id", f"new-{number}", code=0)
    written = for_git(project)
    names = ("baseline.json", "cases.jsonl", "failures.jsonl", "labels.jsonl")
    assert written.keys() == {f"evals/{name}" for name in names}
    for name, text in written.items():
        assert [each for person in people for each in person.survivors(text)] == [], name


def test_no_planted_value_survives_an_import_from_promptfoo(project):
    project.settings(ORDERS)
    people = [Planted(f"promptfoo {number}") for number in range(4)]
    tests = [
        {
            "description": each.text(),
            "vars": {"question": each.text(), **each.profile},
            "assert": [{"type": kind, "value": each.text()} for kind in ("contains", "llm-rubric")],
        }
        for each in people
    ]
    config = {"prompts": ["{{question}}"], "providers": ["openai:gpt-5"], "tests": tests}
    project.cli(
        "import",
        "promptfoo",
        project.write("p.yaml", json.dumps(config)),
        "--out",
        "evals/p",
        code=0,
    )
    written = "".join(for_git(project).values())
    assert "person1@example.com" in written
    assert [each for person in people for each in person.survivors(written)] == []
