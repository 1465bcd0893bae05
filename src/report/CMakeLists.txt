kvsim_component(report kvsim_study)

find_path(DYGRAPHS_DIR dygraph.min.js REQUIRED
  PATHS /usr/share/javascript/dygraphs $ENV{CONDA_PREFIX}/lib/node_modules/dygraphs/dist
  DOC "The dist folder of dygraphs 2, the chart library in HTML reports (Debian: libjs-dygraphs)")
kvsim_embed(kvsim_report kPageFiles
  ${DYGRAPHS_DIR}/dygraph.min.css ${DYGRAPHS_DIR}/dygraph.min.js
  page/page.html page/page.css page/plot.js page/timeline.js page/page.js)
