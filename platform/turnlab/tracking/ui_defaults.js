// MLflow keeps a table's columns in the browser, and forgets those of a shared view on reload.
// So the scores go where it keeps the user's own choice. Each is added once, and stays removable.
function setDefaults(columnsByExperiment) {
  const read = (key) => JSON.parse(localStorage.getItem(key));
  const write = (key, value) => localStorage.setItem(key, JSON.stringify(value));

  // By default MLflow opens on its pages for language models, which show no runs.
  if (!read("mlflow.workflowType_v1")) write("mlflow.workflowType_v1", "machine_learning");
  // Its chat panel would open by itself, and cover a third of the table.
  write("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", true);

  for (const [id, { created, columns }] of Object.entries(columnsByExperiment)) {
    const stateKey = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
    const addedKey = `turnlab.columns.${id}`;
    // Another store on this port has had an experiment with this id.
    const isSame = read(addedKey)?.created === created;
    const added = isSame ? read(addedKey).columns : [];
    const state = (isSame && read(stateKey)) || {};
    const fresh = columns.filter((column) => !added.includes(column));
    state.selectedColumns = [...new Set([...(state.selectedColumns ?? []), ...fresh])];
    if (fresh.length) {
      const name = "attributes.`Run Name`";
      const order = state.columnOrder?.length ? state.columnOrder : [name, "runDateAndNestInfo"];
      state.columnOrder = [...new Set([...order, ...fresh])];
      // Names say what was changed, and need more room than MLflow gives them.
      state.columnWidths = { [name]: 360, ...state.columnWidths };
    }
    write(stateKey, state);
    write(addedKey, { created, columns: [...added, ...fresh] });
  }
}
