// Without a server, a browser shows a linked file instead of saving it. So the link holds a copy.
const link = document.querySelector("a[data-copy]");
if (link && location.protocol === "file:") {
  link.href = `data:application/x-ipynb+json;base64,${link.dataset.copy}`;
}
