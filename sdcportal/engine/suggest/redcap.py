"""A REDCap data dictionary as codebook entries, with its branching logic and calculations as conditions."""

import ast
import html
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from sdcportal.engine.core import InputError
from sdcportal.engine.plan.conditions import MAX_LENGTH, parse, quote_name
from sdcportal.engine.plan.plan import Plan
from sdcportal.engine.plan.variables import VariablePlan
from sdcportal.engine.suggest.changes import Outline
from sdcportal.engine.suggest.checkup import check_on_outline
from sdcportal.engine.suggest.described import levels_of
from sdcportal.engine.tables.delimited import every_row

MAX_BYTES = 20_000_000

# Each column's heading in a downloaded dictionary and in the API's, up to the first bracket.
_HEADINGS = {
    "name": ("variablefieldname", "fieldname"),
    "form": ("formname",),
    "type": ("fieldtype",),
    "label": ("fieldlabel",),
    "choices": ("choicescalculationsorsliderlabels", "selectchoicesorcalculations"),
    "validation": ("textvalidationtypeorshowslidernumber",),
    "min": ("textvalidationmin",),
    "max": ("textvalidationmax",),
    "identifier": ("identifier",),
    "branching": ("branchinglogic",),
}
_LOGIC = {"asked_when": "branching logic", "derived": "calculation"}
_FIXED_CHOICES = {"yesno": {"0": "No", "1": "Yes"}, "truefalse": {"0": "False", "1": "True"}}
_IDENTIFYING = ("email", "phone", "ssn", "mrn", "zipcode", "postalcode")
_TOKEN = re.compile(
    r"""(?P<text>'[^']*'|"[^"]*")"""
    r"|(?P<event>\[[^\]]*\]\s*\[[^\]]*\])"
    r"|\[(?P<field>[^\]()]*)(?:\((?P<code>[^()]*)\))?\]"
    r"|(?P<sign><>|!=|<=|>=|==?|\^|&&|\|\|)"
    r"|(?<![\w.])(?P<word>[A-Za-z_]\w*)"
)
_COMMENT = re.compile(
    r"""'[^'\r\n]*'|"[^"\r\n]*"|\[[^\]\r\n]*\]"""
    r"|(?P<comment>/\*(?s:.*?)\*/|(?:^|(?<=[\r\n]))[ \t]*(?:#|//)[^\r\n]*)"
    r"|(?P<after_logic>(?:#|//)[^\r\n]*)"
)
_SIGNS = {"<>": "!=", "=": "==", "^": "**", "&&": " and ", "||": " or "}
_DAYS_IN = {"y": 365.2425, "M": 30.44, "d": 1}


@dataclass(frozen=True)
class Dictionary:
    variables: dict[str, VariablePlan]
    notes: tuple[str, ...]
    """What could not be translated, each as a sentence."""


def read_dictionary(content: bytes, columns: Collection[str], elsewhere: Collection[str] = ()) -> Dictionary:
    """Entries for those of the dictionary's fields that are among a table's columns. Other tables have `elsewhere`."""
    fields = _fields(content)
    by_folded_name, others = {name.casefold(): name for name in columns}, {name.casefold() for name in elsewhere}
    variables: dict[str, VariablePlan] = {}
    notes: list[str] = []
    for number, field in enumerate(fields):
        entries = dict(_entries(field, is_record_id=number == 0))
        present = {by_folded_name[name]: entry for name, entry in entries.items() if name in by_folded_name}
        if entries and not present and others.isdisjoint(entries):
            notes.append(f'"{field["name"]}" is not a column of the dataset.')
        logic = _logic(field, by_folded_name, others, notes) if present else {}
        variables |= {name: VariablePlan(**entry, **logic) for name, entry in present.items()}
    if not variables and others.isdisjoint(field["name"] for field in fields):
        raise InputError(
            "None of the dictionary's fields is a column of the dataset. Export the records from REDCap as raw data, "
            "not as labels."
        )
    for form in dict.fromkeys(field["form"] for field in fields):
        if status := by_folded_name.get(f"{form}_complete"):
            labels = {"0": "Incomplete", "1": "Unverified", "2": "Complete"}
            variables[status] = VariablePlan(label="Form status", section=_section(form), **_category(labels))
    return Dictionary(variables, tuple(notes))


def merged_into(plan: Plan, dictionary: Dictionary, outline: Outline) -> Dictionary:
    """The plan's entries with what they leave unset taken from the dictionary, as far as it fits the data."""
    notes, entries = list(dictionary.notes), {}
    for name, imported in dictionary.variables.items():
        own = plan.variables.get(name, VariablePlan()).model_dump(exclude_defaults=True)
        keys = imported.model_dump(exclude_defaults=True)
        released = own.get("role", "direct") != "direct" or own.get("release") or name in plan.design.mentions()
        if imported.role and released:
            notes.append(f'REDCap marks "{name}" as an identifier, but this codebook releases it. Check its role.')
            del keys["role"]
        if "min" in own or "max" in own:
            keys = {key: value for key, value in keys.items() if key not in ("min", "max")}
        entries[name] = VariablePlan(**keys | own)
        if imported.levels and not own.get("levels"):
            levels = levels_of(outline.columns[name], entries[name])
            if len(levels) > len(imported.levels):
                notes.append(f'"{name}" has answers that are not among its choices. They are kept as further levels.')
            entries[name] = entries[name].model_copy(update={"levels": levels})
    # Add the logic one entry at a time, so that an invalid piece is dropped alone.
    before = {name: plan.variables.get(name, VariablePlan()).model_dump(include=set(_LOGIC)) for name in entries}
    merged = plan.variables | {name: entry.model_copy(update=before[name]) for name, entry in entries.items()}
    for name, entry in entries.items():
        for key in (key for key in _LOGIC if getattr(entry, key) != before[name][key]):
            trial = merged | {name: merged[name].model_copy(update={key: getattr(entry, key)})}
            try:
                check_on_outline(outline, plan.model_copy(update={"variables": trial}), [name])
                merged = trial
            except InputError as error:
                notes.append(f'The {_LOGIC[key]} of "{name}" was left out. {error}')
    return Dictionary({name: merged[name] for name in entries}, tuple(notes))


def _fields(content: bytes) -> list[dict[str, str]]:
    if len(content) > MAX_BYTES:
        raise InputError(f"A data dictionary can have at most {MAX_BYTES // 1_000_000} MB.")
    rows = every_row(content) if content else []
    for index, row in enumerate(rows):
        headings = [re.sub(r"\(.*|[^a-z]", "", heading.casefold()) for heading in row]
        positions = {
            key: headings.index(each) for key, known in _HEADINGS.items() for each in known if each in headings
        }
        if {"name", "type"} <= set(positions):
            return [field for below in rows[index + 1 :] if (field := _field(below, positions))["name"]]
    raise InputError(
        'This is not a REDCap data dictionary: it lacks the column "Variable / Field Name" or "Field Type". '
        "In REDCap, choose Dictionary, then Download the current Data Dictionary."
    )


def _field(row: list[str], positions: dict[str, int]) -> dict[str, str]:
    field = dict.fromkeys(_HEADINGS, "") | {key: row[at].strip() for key, at in positions.items() if at < len(row)}
    lower = ("name", "form", "type", "validation", "identifier")
    return field | {key: field[key].casefold() for key in lower}


def _entries(field: dict[str, str], is_record_id: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    kind, label = field["type"], _plain(field["label"])
    entry: dict[str, Any] = {"label": label, "section": _section(field["form"])}
    flagged = field["identifier"] in ("y", "yes", "1") or field["validation"].startswith(_IDENTIFYING)
    if flagged or is_record_id or kind == "file":
        entry["role"] = "direct"
    if kind == "checkbox":
        for code, choice in _choices(field["choices"]).items():
            box = {"label": f"{label}: {choice}"} | _category({"0": "Unchecked", "1": "Checked"})
            yield _checkbox_column(field["name"], code), entry | box
    elif kind in ("radio", "dropdown", *_FIXED_CHOICES):
        yield field["name"], entry | _category(_FIXED_CHOICES.get(kind) or _choices(field["choices"]))
    elif kind == "slider" or field["validation"].startswith(("integer", "number")):
        bounds = {key: float(field[key]) for key in ("min", "max") if re.fullmatch(r"-?\d{1,15}(\.\d+)?", field[key])}
        yield field["name"], entry | (bounds if bounds.get("min", -1e300) <= bounds.get("max", 1e300) else {})
    elif kind == "notes":
        yield field["name"], entry | {"type": "text"}
    elif kind != "descriptive":
        yield field["name"], entry


def _logic(field: dict[str, str], columns: dict[str, str], elsewhere: set[str], notes: list[str]) -> dict[str, Any]:
    found = {}
    calculation = field["choices"] if field["type"] == "calc" else ""
    for key, logic in (("asked_when", field["branching"]), ("derived", calculation)):
        if not logic:
            continue
        try:
            if field["type"] == "checkbox":
                raise InputError("REDCap records a hidden box as unchecked, not as blank.")
            text = translate(logic, columns, elsewhere)
            if columns[field["name"]] in parse(text).names:
                raise InputError("It refers to the field itself.")
            found[key] = text
        except InputError as error:
            notes.append(f'The {_LOGIC[key]} of "{field["name"]}" was left out. {error}')
    return found


def _category(labels: dict[str, str]) -> dict[str, Any]:
    return {"type": "category", "levels": tuple(labels), "value_labels": labels}


def _choices(text: str) -> dict[str, str]:
    pairs = (choice.partition(",") for choice in text.split("|"))
    return {code.strip(): _plain(label) or code.strip() for code, _, label in pairs if code.strip()}


def _plain(label: str) -> str:
    """REDCap's rich-text editor stores labels as HTML."""
    return " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", label)).split())


def _section(form: str) -> str:
    return form.replace("_", " ").capitalize()


def _checkbox_column(field: str, code: str) -> str:
    return f"{field}___{re.sub(r'[^a-z0-9]', '_', code.casefold())}"


def translate(logic: str, columns: dict[str, str], elsewhere: Collection[str] = ()) -> str:
    """`columns` gives the dataset's column for each lower-case field name."""
    names: list[str] = []

    def swap(token: re.Match[str]) -> str:
        if token["event"]:
            raise InputError("It refers to another event or instance.")
        if token["field"] is not None:
            field = token["field"].strip().casefold()
            field = _checkbox_column(field, token["code"]) if token["code"] else field
            if field not in columns:
                place = "in another table" if field in elsewhere else "not a column of the dataset"
                raise InputError(f"It refers to [{field}], which is {place}.")
            names.append(columns[field])
            return f" _{len(names) - 1} "
        if token["word"]:
            return {"if": "choose", "true": "1", "false": "0"}.get(token[0].casefold(), token[0].casefold())
        return _SIGNS.get(token[0], token[0])

    try:
        source = _TOKEN.sub(swap, " ".join(_COMMENT.sub(_uncommented, logic[: MAX_LENGTH + 1]).split())).strip()
        text = ast.unparse(_Translator(len(names)).visit(ast.parse(source, mode="eval").body))
    except (SyntaxError, ValueError, RecursionError):
        text = ""
    if not text or len(logic) > MAX_LENGTH:
        raise InputError("It is too long, or written in a way that cannot be read.")
    text = re.sub(r"""('[^']*'|"[^"]*")|\b_(\d+)\b""", lambda token: token[1] or quote_name(names[int(token[2])]), text)
    return parse(text).text


def _uncommented(token: re.Match[str]) -> str:
    # A spreadsheet can turn line breaks into spaces, and then the rest of the rule looks like part of the comment.
    if "[" in (token["after_logic"] or ""):
        raise InputError("A comment in it names a field, so its end is unclear. Give the comment its own line.")
    return " " if token["comment"] or token["after_logic"] else token[0]


def _call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


class _Translator(ast.NodeTransformer):
    def __init__(self, fields: int) -> None:
        self._placeholders = {f"_{number}" for number in range(fields)}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self._placeholders:
            raise InputError(f'It uses "{node.id}", which has no counterpart here.')
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        raise SyntaxError

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        numeral = isinstance(node.value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,14})", node.value)
        return ast.Constant(int(numeral[0])) if numeral else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Compare(ops=[ast.NotEq()], comparators=[ast.Constant(value="")]):
                return _call("answered", node.left)
            case ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant(value="")]):
                return ast.UnaryOp(ast.Not(), _call("answered", node.left))
            case ast.Compare(ops=[ast.NotEq()]):
                # In REDCap a blank differs from every value.
                return ast.BoolOp(ast.Or(), [node, ast.UnaryOp(ast.Not(), _call("answered", node.left))])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func.id if isinstance(node.func, ast.Name) else ""
        arguments = [self.visit(argument) for argument in node.args]
        gives_blank = any(getattr(side, "value", None) in ("", "NaN") for side in arguments[1:])
        match function, arguments:
            case "choose", [test, yes, no] if not gives_blank:
                return ast.IfExp(test, yes, no)
            case (("sum" | "mean"), [_, *_]):
                total = reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), arguments)
                return total if function == "sum" else ast.BinOp(total, ast.Div(), ast.Constant(len(arguments)))
            case "rounddown", [number] | [number, ast.Constant(value=0)]:
                return _call("floor", number)
            case "datediff", [ast.Name() as start, ast.Name() as end, ast.Constant(value=str(unit)), *rest] if (
                unit in _DAYS_IN
            ):
                days: ast.expr = ast.BinOp(end, ast.Sub(), start)
                days = days if rest and getattr(rest[-1], "value", None) in (1, "true") else _call("abs", days)
                return days if unit == "d" else ast.BinOp(days, ast.Div(), ast.Constant(_DAYS_IN[unit]))
            case (("round" | "abs" | "sqrt" | "min" | "max" | "year" | "log"), _):
                return _call(function, *arguments)
        written = "if" if function == "choose" else function
        raise InputError(f"It uses {written}() in a way that has no counterpart here.")
