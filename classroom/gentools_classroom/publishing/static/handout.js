// From a folder, a browser shows a linked file and will not save it. So the link carries a copy.
const link = document.querySelector("a[data-copy]");
if (link && location.protocol === "file:") {
  link.href = `data:application/x-ipynb+json;base64,${link.dataset.copy}`;
}
