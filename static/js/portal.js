// Small behaviours that any page can ask for through data attributes.

function toast(text) {
  const box = document.getElementById("toast");
  box.textContent = text;
  box.hidden = !text;
}
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) =>
  toast(xhr.status === 409 ? xhr.responseText : "That did not go through. Reload the page and try again."),
);
document.addEventListener("htmx:sendError", () => toast("The portal cannot be reached. Check your connection."));
document.addEventListener("htmx:afterRequest", ({ detail }) => detail.successful && toast(""));

// data-confirm asks first. A form that is on its way cannot be sent twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  const question = event.submitter?.dataset.confirm;
  if (form.classList.contains("sending") || (question && !confirm(question))) return event.preventDefault();
  if ("download" in form.dataset) return;
  form.classList.add("sending");
  event.submitter?.classList.add("busy");
});
const allowSending = () => document.querySelectorAll(".sending, .busy").forEach((each) => each.classList.remove("sending", "busy"));
addEventListener("pageshow", allowSending);

// data-unsaved asks before the page is left with changes to that form.
document.addEventListener("input", ({ target }) => target.name && target.form?.matches("[data-unsaved]") && target.form.classList.add("edited"));
addEventListener("beforeunload", (event) => {
  if (!document.querySelector(".edited:not(.sending)")) return;
  event.preventDefault();
  allowSending();
});

// data-when="model=linear,logistic" shows an element only while that field has one of those values.
function showWhatApplies(form) {
  const values = new FormData(form);
  for (const element of form.querySelectorAll("[data-when]")) {
    const [name, wanted] = element.dataset.when.split("=");
    element.hidden = !wanted.split(",").includes(values.get(name));
  }
}

function summarisePicker(picker) {
  const chosen = [...picker.querySelectorAll(":checked")].map((box) => box.parentElement.textContent.trim());
  const output = picker.querySelector("output");
  if (output) output.textContent = chosen.length ? `${chosen.length} chosen: ${chosen.join(", ")}` : "None chosen";
}

function refresh() {
  document.querySelectorAll("form:has([data-when])").forEach(showWhatApplies);
  document.querySelectorAll(".picker").forEach(summarisePicker);
}
document.addEventListener("change", refresh);
document.addEventListener("htmx:afterSettle", refresh);
refresh();

document.addEventListener("input", ({ target }) => {
  if (!target.matches(".picker-bar input")) return;
  const wanted = target.value.trim().toLowerCase();
  for (const choice of target.closest(".picker").querySelectorAll(".picker-choices label")) {
    choice.hidden = !choice.textContent.toLowerCase().includes(wanted);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".picker-bar input")) event.preventDefault();
});

for (const time of document.querySelectorAll("time[datetime]")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}
