// A problem as ggml graphs: one that lays the operands out, the timed step, and one that lays the results out.
#ifndef BENCH_PEERS_GGML_PROGRAM_H
#define BENCH_PEERS_GGML_PROGRAM_H

#include "subject.h"

#include <functional>
#include <ggml-cpp.h>
#include <vector>

// ggml lists axes from the innermost, so a row-major [rows, columns] is {columns, rows} here.
class Program {
  public:
    Program(const bench_problem *problem, ggml_backend_t backend);

    const bench_problem &problem() const { return *problem_; }
    operator ggml_context *() const { return context_.get(); }

    // For a formula. Nothing is computed yet.
    ggml_tensor *input(int number);
    ggml_tensor *constant(ggml_type type, int64_t columns, int64_t rows, std::function<void(void *data)> fill);
    ggml_tensor *beforehand(ggml_tensor *value, ggml_type type); // a dense copy, made before any timing
    void compute(ggml_tensor *value);                            // adds it to the step
    void output(ggml_tensor *value);                             // names the next output, in any layout

    // These return NULL or what went wrong, as in bench_subject.
    const char *load();
    const char *run(int64_t steps);

  private:
    struct Upload {
        ggml_tensor *tensor;
        std::function<void(void *data)> fill;
    };

    bool is_supported(ggml_cgraph *graph) const;
    bool launch(ggml_cgraph *graph) const;
    const char *check(int output) const;

    const bench_problem *problem_;
    ggml_backend_t backend_;
    ggml_context_ptr context_;
    ggml_backend_buffer_ptr buffer_;
    ggml_cgraph *before_, *step_, *after_;
    std::vector<Upload> uploads_;
    std::vector<ggml_tensor *> outputs_;
};

// Builds the problem's step. False if ggml has no direct way to say it.
bool build_formula(Program &program);

#endif
