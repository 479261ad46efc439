#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "links.hpp"
#include "support.hpp"

namespace restride::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::Pair;

class Models : public testing::Test {
 protected:
  Models() { fs::create_directories(folder_); }
  ~Models() override { fs::remove_all(folder_); }

  /// It has shape computations, arithmetic on indices, a subgraph and a weight to fold.
  static Graph example() {
    Graph graph;
    const Value x = graph.input("x", kInt32, Shape{extent("n"), 2});
    const Value lengths = graph.input("lengths", kInt64, Shape{2});
    const Value weight = graph.constant(broadcast_to(Tensor::of({7, 8}), {600, 2}));
    const Value y = pad(roll(reverse_sequence(x, lengths, 0, 1), 1, 0), {0, 0, 1, 0}, "symmetric");
    const std::vector<Body> branches = {
        graph.body({},
                   [&](const auto& /*none*/) { return std::vector{reshape(y, {extent("n*3")})}; }),
        graph.body({}, [&](const auto& /*none*/) { return std::vector{reshape(x, {-1})}; })};
    graph.output("y", graph.add_foreign("If", {graph.constant(Tensor::scalar(true))},
                                        {{kInt32, Shape{kUnknown}}}, branches)[0]);
    graph.output("w", gather(transpose(weight), lengths, 1));
    return graph;
  }

  static NamedTensors feeds() {
    return {{"x", reshape(Tensor::of({1, 2, 3, 4}), {2, 2})},
            {"lengths", Tensor::of<int64_t>({2, 0})}};
  }

  const fs::path folder_ = fs::temp_directory_path() / ("restride-" + std::to_string(getpid()));
  const fs::path path_ = folder_ / "m.onnx";
};

TEST_F(Models, AreSavedFoldedAndRun) {
  for (const bool external : {false, true}) {
    example().save(path_, {.external_data = external});
    const FoldReport report = fold_file(path_, path_, {.input_shapes = {{"x", {2, 2}}}});
    EXPECT_THAT(report.before.kinds, testing::Contains(Pair("If", 1)));
    EXPECT_EQ(report.after.kinds.count("If") + report.after.kinds.count("Transpose"), 0);
    EXPECT_EQ(report.data_file.empty(), !external);
    const NamedTensors results = Session(Graph::load(path_)).run(feeds());
    EXPECT_THAT(values_of<int>(results.at("y")), ElementsAre(1, 1, 4, 3, 3, 2));
    EXPECT_THAT(values_of<int>(results.at("w")), ElementsAre(7, 7, 8, 8));
  }
}

/// The same operator under a name for which the exporter has no nodes.
Operator renamed(std::string_view name) {
  Operator op = find_operator(name);
  op.name += "_renamed";
  return op;
}

TEST_F(Models, HoldAnyOperatorAsAGather) {
  for (uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Tensor x = guarded_view(random, {kInt32, {random.between(1, 5), 3, 4}});
    const Link link = random_link(random, x);
    const Operator op = renamed(link.op);
    Graph graph;
    std::vector<Value> inputs = {graph.input("x", x.dtype(), x.shape())};
    for (const Tensor& more : link.more_inputs) inputs.push_back(graph.constant(more));
    graph.output("y",
                 graph.add(op, inputs, {link.attributes.begin(), link.attributes.end()}).back());
    graph.save(path_);
    EXPECT_TRUE(holds(Session(Graph::load(path_)).run({{"x", x}}).at("y"),
                      bytes_of(by_index_loop(link, x))))
        << graph.to_text();
  }
}

TEST_F(Models, HoldAnUnknownOperatorOnlyWithFixedShapesAndIndices) {
  const Operator op = renamed("gather");
  const auto save = [&](int64_t rows) {
    Graph graph;
    graph.output(
        "y",
        graph.add(op, {graph.input("x", kInt32, Shape{rows}), graph.input("i", kInt32, Shape{2})},
                  {}, "n")[0]);
    graph.save(path_);
  };
  const std::string refusal = "node \"n\": it can be saved only if ";
  EXPECT_THAT([&] { save(extent("rows")); },
              fails_with(ErrorCode::kValue, refusal + "x has a fixed shape, but that is (rows,)"));
  EXPECT_THAT([&] { save(3); }, fails_with(ErrorCode::kValue, refusal + "indices is a constant"));
}

TEST_F(Models, ThatAreDamagedFoldOrGiveAnError) {
  example().save(path_, {.external_data = true});
  const std::string whole =
      (std::ostringstream() << std::ifstream(path_, std::ios::binary).rdbuf()).str();
  int folded = 0;
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    fs::remove(path_);
    std::ofstream(path_, std::ios::binary) << damaged;
    try {
      const Graph graph = fold(Graph::load(path_)).graph;
      folded += graph.to_text().empty() ? 0 : 1;
      Session(graph).run(feeds());
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(folded, 100);
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace restride::test
