#pragma once

#include "restride/core/error.hpp"
#include "restride/core/memory.hpp"
#include "restride/core/tensor.hpp"
#include "restride/core/threads.hpp"
#include "restride/graph/graph.hpp"
#include "restride/graph/passes.hpp"
#include "restride/graph/session.hpp"
#include "restride/kernels/instruction_set.hpp"
#include "restride/onnx/fold_file.hpp"
#include "restride/ops/functions.hpp"
#include "restride/ops/registry.hpp"
