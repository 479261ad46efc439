/* One call, and then a chain that is prepared once and runs on the caller's scratch. */

#include <restride/restride.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(restride_status status) {
  if (status == RESTRIDE_OK) return;
  fprintf(stderr, "%s\n", restride_last_error());
  exit(1);
}

static DLTensor int32_tensor(int32_t* data, int rank, int64_t* shape) {
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = rank, .dtype = {kDLInt, 32, 1}, .shape = shape};
}

int main(void) {
  int32_t tokens[] = {1, 2, 3, 4, 5, 0};
  int32_t lengths[] = {3, 2};
  int32_t result[6];
  int64_t shape[] = {2, 3};
  const DLTensor inputs[] = {int32_tensor(tokens, 2, shape), int32_tensor(lengths, 1, shape)};
  const restride_attribute seq_axis = restride_int("seq_axis", 1);
  DLTensor output = int32_tensor(result, 2, shape);
  check(restride_run("reverse_sequence", inputs, 2, &seq_axis, 1, &output, 1));
  if (memcmp(result, (int32_t[]){3, 2, 1, 5, 4, 0}, sizeof result) != 0) return 1;

  restride_chain* chain;
  restride_value values[2];
  restride_value last;
  restride_plan* plan;
  check(restride_chain_create(&chain));
  check(restride_chain_input(chain, &inputs[0], &values[0]));
  check(restride_chain_input(chain, &inputs[1], &values[1]));
  check(restride_chain_add(chain, "reverse_sequence", values, 2, &seq_axis, 1, &last, 1));
  check(restride_chain_add(chain, "transpose", &last, 1, NULL, 0, &last, 1));
  check(restride_chain_prepare(chain, &last, 1, &plan));
  restride_chain_free(chain);

  const size_t size = restride_plan_scratch_size(plan, 1);
  void* scratch = malloc(size);
  check(restride_plan_output(plan, 0, &output));
  output.data = result;
  check(restride_plan_run(plan, inputs, 2, &output, 1, scratch, size, NULL));
  for (int step = 0; step < 3; ++step) printf("%d %d\n", result[2 * step], result[2 * step + 1]);
  free(scratch);
  restride_plan_free(plan);
  return memcmp(result, (int32_t[]){3, 5, 2, 4, 1, 0}, sizeof result) != 0;
}
