// Keeps the activity page's form in step with itself, and with the rows below it.
{
  const form = document.getElementById("activity-filters");
  const { period, from, to, ref } = form.elements;

  // Back can bring the page out of the browser's cache, with the values that were typed for the next search.
  addEventListener("pageshow", (event) => event.persisted && form.reset());

  // Dates and a reference take the place of a period.
  form.addEventListener("change", ({ target }) => {
    if (target === period && period.value !== "dates") from.value = to.value = ref.value = "";
    if ([from, to, ref].includes(target) && target.value) period.value = "dates";
  });
}
