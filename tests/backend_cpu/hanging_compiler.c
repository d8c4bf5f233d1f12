// Heavy because it waits out the library's timeout.
#include "backend_cpu/script.h"
#include "support/test.h"

TEST(a_compiler_that_hangs_is_given_up_on) {
    use_compiler_script("exec sleep 600");
    reopen();
    EXPECT_FAILS(te_eval(small_expression()), TE_ERR_COMPILE, "seconds");
}
