// The fields of a task other than its sensors.

import { html } from "./dom.js";
import { classesOf, nameOf, periodOf, roomsText, teacherText } from "./draft.js";
import { card } from "./figures.js";
import { button, field, textInput } from "./forms.js";
import { SENSOR_LIST } from "./setup-sensors.js";

/** @param {Draft} draft */
function classesField(draft) {
  const classes = classesOf(draft);
  const entry = (/** @type {(typeof classes)[0]} */ it, /** @type {number} */ place) => {
    const rename = (/** @type {string} */ name) =>
      (draft.classes = classesOf(draft).map((other, at) => (at === place ? { ...other, name } : other)));
    const remove = () => (draft.classes = classes.filter((other) => other !== it));
    return html(
      "span.answer",
      {},
      textInput(it.name, rename, { required: true, "aria-label": `Class ${place + 1}` }),
      classes.length > 2 && button("×", remove, { "aria-label": `Remove class ${place + 1}` }),
    );
  };
  const hints = [
    classes.length === 2 && "Put the one that means “off” first. ",
    draft.stored && "A class that is renamed keeps its labels.",
  ];
  return html(
    "div.entry",
    { role: "group", "aria-label": "Classes", "data-key": "classes" },
    html("span", {}, "Its possible answers, or classes"),
    html(
      "div.classes",
      {},
      classes.map(entry),
      button("Add a class", () => (draft.classes = [...classes, { was: null, name: "" }]), { class: "plain" }),
    ),
    html("p.note", {}, hints),
  );
}

/** @param {Draft} draft */
function teacherField(draft) {
  const hasOther = draft.teacher === null && draft.stored?.teacher && "other" in draft.stored.teacher;
  const placeholder = hasOther ? "As the file has it" : "None";
  return field(
    "Teacher",
    textInput(teacherText(draft), (it) => (draft.teacher = it), { list: SENSOR_LIST, placeholder }),
    "An entity or calendar that knows the answer, and labels for you.",
  );
}

/** @param {Draft} draft */
function moreFields(draft) {
  const period = { type: "number", min: 0.001, step: "any", required: true };
  return html(
    "details",
    { open: draft.stored !== null },
    html("summary", {}, "Teacher, period and rooms"),
    html(
      "div.entries",
      {},
      teacherField(draft),
      field(
        "Period in seconds",
        textInput(periodOf(draft), (it) => (draft.period = it), period),
        "How often it decides.",
      ),
      field(
        "Rooms",
        textInput(roomsText(draft), (it) => (draft.rooms = it), { placeholder: "kitchen, office" }),
        "To ask the same of several rooms. Tick one room's sensors, and write the rooms as the sensors' ids spell them.",
      ),
    ),
  );
}

/** @param {Draft} draft */
export function questionCard(draft) {
  const name = nameOf(draft);
  const attributes = {
    id: "question",
    required: true,
    placeholder: "Is the kitchen occupied?",
    autocapitalize: "sentences",
  };
  return card(
    { title: "2. Question" },
    !draft.target &&
      field(
        "What do you want to know?",
        textInput(draft.question, (it) => (draft.question = it), attributes),
        name ? ["The task will be called ", html("code", {}, name), "."] : "Name the area, and its sensors are ticked.",
      ),
    classesField(draft),
    moreFields(draft),
  );
}
