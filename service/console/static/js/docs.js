// The API docs page: Swagger UI, authorized with the console's key if this tab has one.

import { getStoredKey } from "./api.js";

document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);

// Swagger UI fills in and sends every field of a form. A made-up rate would quietly become each new user's own.
const spec = await (await fetch("openapi.json")).json();
for (const { post } of Object.values(spec.paths)) {
  const { properties = {}, required = [] } = post?.requestBody?.content["multipart/form-data"]?.schema ?? {};
  for (const [name, renderField] of Object.entries(properties)) {
    if (required.includes(name) || "default" in renderField) continue;
    renderField.examples = [renderField.type === "array" ? [] : ""];
  }
}

/** Swagger UI removes the last file input whichever row is deleted. Syncs each input with the submitted value. */
const syncFileInputs = (Rows, { React }) =>
  function FileRows(props) {
    const rows = React.useRef();
    React.useEffect(() => {
      for (const [index, fileInput] of rows.current.querySelectorAll("[type=file]").entries()) {
        const [file, transfer] = [props.value?.get?.(index), new DataTransfer()];
        if (file instanceof File) transfer.items.add(file);
        fileInput.files = transfer.files;
      }
    });
    return React.createElement("div", { ref: rows }, React.createElement(Rows, props));
  };

const ui = SwaggerUIBundle({
  spec,
  dom_id: "#docs",
  plugins: [() => ({ wrapComponents: { JsonSchema_array: syncFileInputs } })],
  defaultModelsExpandDepth: 0,
  tryItOutEnabled: true,
  displayRequestDuration: true,
  validatorUrl: null, // The default sends this service's address to swagger.io.
  onComplete: () => getStoredKey() && ui.preauthorizeApiKey("key", getStoredKey()),
});
