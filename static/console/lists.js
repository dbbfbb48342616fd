// Ticks in a changelist. They are heard on the document, since a live refresh replaces the table.
"use strict";

document.addEventListener("change", ({ target }) => {
  if (target.form?.id !== "changelist-form") return;
  const rows = [...target.form.querySelectorAll(".action-select")];
  if (target.checked && !rows.includes(target)) for (const row of rows) row.checked = true;
  else if (target.id === "action-toggle") for (const row of rows) row.checked = false;
  const all = rows.every((row) => row.checked);
  target.form.querySelector("#action-toggle").checked = all;
  if (!all && target.form.elements.select_across) target.form.elements.select_across.checked = false;
});
