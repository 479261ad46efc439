#include "c/arguments.hpp"
#include "ops/signature.hpp"
#include "restride/ops/functions.hpp"

restride_status restride_run(const char* op, const DLTensor* inputs, size_t input_count,
                             const restride_attribute* attributes, size_t attribute_count,
                             const DLTensor* outputs, size_t output_count) {
  using namespace restride;
  return c::guarded([&] {
    const Operator& declared = c::operator_named(op);
    const auto views = c::views_of(inputs, input_count, "inputs");
    const DType element = views.empty() ? DType() : views[0].dtype();
    const auto ordered =
        in_declared_order(declared, c::attributes_from(attributes, attribute_count, element));
    const auto addresses = detail::addresses_of(views);
    Call(declared, addresses, ordered).run_into(c::views_of(outputs, output_count, "outputs"));
  });
}

restride_status restride_use_stream(void* stream, int defer_errors) {
  return restride::c::guarded([&] {
    thread_local std::optional<restride::StreamScope> scope;
    scope.emplace(restride::Stream{stream, defer_errors != 0});
  });
}

restride_status restride_check_device(int device) {
  return restride::c::guarded([&] { restride::check_device(device); });
}
