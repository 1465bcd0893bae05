#include <kvsim/error.h>
#include <kvsim/metric.h>
#include <kvsim/report.h>
#include <kvsim/run.h>

#include <iostream>
#include <nlohmann/json.hpp>

int main(int argc, char** argv) {
  try {
    kvsim::Settings settings;
    settings.Set("model", "llama-3.1-8b").Set("gpu", "h100").Set("block-size", "32");
    const auto trace = kvsim::LoadTrace({argv + 1, argv + argc}, settings);

    const kvsim::RunResult run = kvsim::Run(trace, settings);

    std::cout << kvsim::TextReport(run) << '\n'
              << "waste: " << kvsim::MetricAt(run.summary, "ledger.mean.waste_fraction") << '\n';
  } catch (const kvsim::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
