// Scripts' functions, arguments and loops, and systemd's units.
#include <gmock/gmock.h>

#include "absl/strings/str_format.h"
#include "settings/served.h"

namespace kvsim::internal {
namespace {

using testing::HasSubstr;

constexpr const char* kTwoGpus = "model=m tensor-parallel-size=2";

TEST(ScriptTest, ArgumentsReachTheServer) {
  for (const char* script : {
           "set -- -tp 2; vllm serve m \"$@\"",
           "set -- x m -tp 2; shift; vllm serve $*",
           "set -- m x -tp 2; vllm serve $1 \"${@:3}\"",
           "sh -c 'vllm serve m \"$@\"' -- -tp 2",
           "cat > go.sh <<'END'\nvllm serve $1 -tp ${2:-1}\nEND\nbash go.sh m 2",
           "set -- -tp 2; MORE=\"$@\"; vllm serve m $MORE",
           R"(command: [sh, -c, 'exec vllm serve m "$@"', --]
args: [-tp, 2])",
           R"(services: {a: {entrypoint: [sh, -c, 'vllm serve m "$$@"', --], command: [-tp, 2]}})",
       }) {
    EXPECT_EQ(Given(Served(script)), kTwoGpus) << script;
  }
}

TEST(ScriptTest, FlagsThatAScriptNeverReadsAreReported) {
  const Settings settings = Served("sh -c 'vllm serve m' sh --max-model-len 8192");
  EXPECT_EQ(Given(settings), "model=m");
  EXPECT_THAT(Warnings(settings), HasSubstr("never reads \"$@\""));
}

TEST(ScriptTest, ArgumentsThatOnlyRunningWouldSortOutAreNotGuessed) {
  EXPECT_THAT(ErrorOf("set -- -n 2; N=1; while getopts n: o; do N=$OPTARG; done; "
                      "vllm serve m -tp $N"),
              HasSubstr("$N is not in the text"));
  EXPECT_NE(ErrorOf("set -- -tp 2; which x || shift; vllm serve m \"$@\""), "");
}

TEST(ScriptTest, AFunctionRunsWhereItIsCalled) {
  for (const char* script : {
           "go() { vllm serve m \"$@\"; }\ngo -tp 2",
           "go() { vllm serve m -tp $N; }\nN=2\ngo",
           "function go {\n local name=$1\n vllm serve $name -tp ${2:-1}\n}\ngo m 2",
           "function go()\n{\n true && { echo; }\n vllm serve m -tp $N\n}\nN=1\nN=2 go",
           "a() { vllm serve m -tp 1; }\nb() { vllm serve m -tp 2; }\nb",
           "go() { vllm serve m -tp $1; }\nmain() { go 2; }\ntrap main USR1",
           "if true; then f() { vllm serve m -tp 2; }\nelse\nf() { vllm serve m; }\nfi\nf",
           "N=2; f() { local N=1; }; f; N=1 f; vllm serve m -tp $N",
           "N=2; f() { return; N=1; }; f; vllm serve m -tp $N",
           "f() { vllm serve m -tp ${1:-2}; }; f \"$1\"",
           "f() { grep \"{\" x; }; N=2; g() { vllm serve m -tp $N; }; time g",
           "again() { \"$@\" || again \"$@\"; }\nagain vllm serve m -tp 2",
       }) {
    EXPECT_EQ(Given(Served(script)), kTwoGpus) << script;
  }
}

TEST(ScriptTest, WhereNoCallIsSeenEveryFunctionCounts) {
  EXPECT_THAT(ErrorOf("a() { vllm serve m -tp 1; }; b() { vllm serve m -tp 8; }; $1"),
              HasSubstr("servers that differ"));
}

TEST(ScriptTest, ChangesThatAreNotFollowedLeaveAValueUnknown) {
  for (const std::string change : {"A[0]=4", "unset A[1]", "mapfile -t A", "A=(/dev/nvidia*)"}) {
    EXPECT_THAT(ErrorOf("A=(1 2); " + change + "; vllm serve m -tp ${#A[@]}"),
                HasSubstr("$A is not in the text"));
  }
  EXPECT_THAT(ErrorOf("set -- -x -n 4; N=1\nwhile [ $# -gt 0 ]; do case $1 in -n) N=$2;; esac; "
                      "shift; done; vllm serve m -tp $N"),
              HasSubstr("$N is not in the text"));
}

TEST(ScriptTest, AnAssignmentBeforeACallHoldsOnlyForIt) {
  EXPECT_EQ(Given(Served("f() { true; }; VLLM_MLA_DISABLE=1 f; vllm serve m -tp 2")), kTwoGpus);
}

TEST(ScriptTest, ALoopOverAKnownListStartsAServerForEachItem) {
  for (const char* script : {
           "for i in a b c; do vllm serve m --port $i & done",
           "for i in $(seq 0 2); do\n CUDA_VISIBLE_DEVICES=$i vllm serve m &\ndone | tee log",
           "N=6; for ((i = 0; i < N / 2; i++)); do vllm serve m --port $i & done",
           "IFS=, read -ra G <<< 4,5,6\nfor i in \"${!G[@]}\"; do vllm serve m --port ${G[$i]} & "
           "done",
           "for host in a b c; do ssh $host 'vllm serve m'; done",
           "for i in {1..3}; do export CUDA_VISIBLE_DEVICES=$i; vllm serve m & done",
           "P=(1 2 3); go() { vllm serve m --port $1; }; for p in \"${P[@]}\"; do go $p & done",
           "for i in $(seq 3); do vllm serve m --port $i &\n"
           "  for t in 1 2; do curl x && break; done\ndone",
       }) {
    EXPECT_EQ(Given(Served(script)), "model=m replicas=3") << script;
  }
}

TEST(ScriptTest, ALoopThatStartsOneServerAgainHasOneReplica) {
  EXPECT_EQ(Given(Served("for rate in 1 2 3; do vllm serve m & bench $rate; kill $!; done")),
            "model=m");
  EXPECT_EQ(Given(Served("for seed in 1 2 3; do vllm serve m --seed $seed; done")), "model=m");
  EXPECT_EQ(Given(Served("go() { $@; }; for i in 1 2 3; do go vllm serve m; done")), "model=m");
  EXPECT_EQ(Given(Served("for port in 1 2 3; do vllm serve m --port $port && break; done")),
            "model=m");
}

TEST(ScriptTest, AServerThatIsStoppedAndStartedAgainIsOneReplica) {
  EXPECT_EQ(Given(Served("vllm serve m &\npkill vllm\nvllm serve m &")), "model=m");
  EXPECT_EQ(Given(Served("vllm serve m &\npkill x\nvllm serve m --port 1")), "model=m replicas=2");
}

TEST(ScriptTest, AClustersImageGivesTheRelease) {
  for (const char* script : {"srun --container-image=vllm/vllm-openai:v0.9.1 vllm serve m",
                             "apptainer exec docker://vllm/vllm-openai:v0.9.1 vllm serve m",
                             "docker run 1.dkr.ecr.x.amazonaws.com/vllm:0.9.1-gpu --model m"}) {
    EXPECT_EQ(Given(Served(script)), "engine-version=0.9 model=m") << script;
  }
}

TEST(ScriptTest, ALoopOverAnUnknownListCountsOnceAndSaysSo) {
  const Settings settings = Served("for i in $(gpus); do vllm serve m --port $i & done");
  EXPECT_EQ(Given(settings), "model=m");
  EXPECT_THAT(Warnings(settings), HasSubstr("counts once"));
}

TEST(ScriptTest, OtherWaysToBuildACommandAreFollowed) {
  for (const char* script : {
           ": \"${N:=2}\"\nvllm serve m -tp $N",
           R"(N=2; vllm serve m ${N:+-tp "$N"} ${UNSET:+--max-model-len "$UNSET"})",
           "\x1B[1mN=2\x1B[0m\nvllm serve m -tp ${N:-1}",
           "G=(0 1); vllm serve m -tp ${#G[@]}",
           "tmux new-session -d 'vllm serve m -tp 2'",
           "cat > .env <<END\nN=2\nEND\nexport $(cat .env | xargs)\nvllm serve m -tp ${N:-1}",
           "#SBATCH -N1 --gres=gpu:2,tmpfs:8\nvllm serve m -tp $SLURM_GPUS_ON_NODE",
           "IFS=,\nG=0,1\nA=($G)\nunset IFS\nvllm serve m -tp ${#A[@]}",
           "export VLLM_MLA_DISABLE=1; unset VLLM_MLA_DISABLE; vllm serve m -tp 2",
           "tmux display-message \"it's up\"; vllm serve m -tp 2",
           "#SBATCH --gres=gpu:h100:2  # all\nvllm serve m -tp ${SLURM_GPUS_ON_NODE:-1}",
           "#SBATCH -N 2\nvllm serve m -tp $SLURM_NNODES",
           "A=(); for word in -tp 2; do A+=($word); done; vllm serve m \"${A[@]}\"",
           "N=$(cat <<END\n2\nEND\n)\nvllm serve m -tp $N",
       }) {
    EXPECT_EQ(Given(Served(script)), kTwoGpus) << script;
  }
}

TEST(ScriptTest, WorkThatMultipliesIsRefused) {
  std::string calls = "f0() { true; }\n";
  for (int i = 1; i < 12; ++i) {
    calls += absl::StrFormat("f%1$d() { for i in {1..9}; do f%2$d; done; }\n", i, i - 1);
  }
  EXPECT_THAT(ErrorOf(calls + "f11"), HasSubstr("repeats too much"));
}

TEST(ScriptTest, AUnitsVariablesHoldWhereverTheyStand) {
  const std::string unit = R"([Service]
Environment="MODEL=m" "MORE=-tp 2"
ExecStart=-/usr/bin/vllm serve ${MODEL} \
#   --kv-cache-dtype fp8 \
    $MORE
Environment=VLLM_MLA_DISABLE=1
)";
  for (const std::string& text : {unit, "cat > a.service <<'END'\n" + unit + "END\n"}) {
    EXPECT_EQ(Given(Served(text)), std::string("mla-disable=true ") + kTwoGpus) << text;
    EXPECT_EQ(Warnings(Served(text)), "") << text;
  }
}

TEST(ScriptTest, ALaterSectionIsAnotherUnitUnlessItOverrides) {
  const std::string unit = "[Service]\nExecStart=vllm serve m\n";
  EXPECT_EQ(Given(Served(unit + unit)), "model=m replicas=2");
  EXPECT_EQ(Given(Served(unit + "[Service]\nExecStart=nginx")), "model=m");
  EXPECT_EQ(Given(Served(unit + "[Service]\nExecStart=\nExecStart=vllm serve m -tp 2")), kTwoGpus);
}

TEST(ScriptTest, SglangsRouterTakesItsPolicyFromTheCommand) {
  const Settings settings = Served(
      "python -m sglang_router.launch_server --model-path m --dp 4 --router-policy round_robin");
  EXPECT_EQ(Given(settings), "engine=sglang model=m replicas=4 router=round-robin");
  EXPECT_EQ(Warnings(settings), "");
}

}  // namespace
}  // namespace kvsim::internal
