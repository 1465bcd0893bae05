kvsim_component(report kvsim_study)

kvsim_embed(kvsim_report kPageFiles
  ${DYGRAPHS_DIR}/dygraph.min.css ${DYGRAPHS_DIR}/dygraph.min.js
  page/page.html page/page.css page/dom.js page/axis.js page/viewport.js page/gestures.js
  page/plot.js page/timeline.js page/page.js)
