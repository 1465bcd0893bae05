#pragma once

namespace kvsim::python {

// Lets the trace reader call kvsim/readers.py, for --tokenizer and for Parquet.
void InstallReaderPlugins();

}  // namespace kvsim::python
