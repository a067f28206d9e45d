"""Why a record fails: the work of `explain`, which decides no verdict."""
