/* The entry point of the `comi` DuckDB extension: start Python, and hand DuckDB's C API to
 * extension.py. It needs neither's headers, and is linked to neither. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>

/* What DuckDB gives an extension while it loads. */
struct host {
    void (*set_error)(void *load, const char *message);
    void **(*get_database)(void *load);
    const void *(*get_api)(void *load, const char *version);
};

/* What loadable.py appends to this library. */
struct trailer {
    char libpython[4096];
    char executable[4096];
    char duckdb_footer[512];
};

/* Python's PyStatus. */
struct status {
    int is_failure;
    const char *function, *message;
    int exit_code;
};

/* A function of Python's C API. */
#define PYTHON(returns, name, ...) ((returns (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static bool run_python(const char *code) {
    int lock = PYTHON(int, PyGILState_Ensure, void)();
    int status = PYTHON(int, PyRun_SimpleString, const char *)(code);
    PYTHON(void, PyGILState_Release, int)(lock);
    return status == 0;
}

static bool read_trailer(struct trailer *trailer) {
    Dl_info self;
    FILE *file = dladdr((void *)read_trailer, &self) ? fopen(self.dli_fname, "rb") : NULL;
    if (!file) return false;
    bool is_read = fseek(file, -(long)sizeof *trailer, SEEK_END) == 0 &&
                   fread(trailer, sizeof *trailer, 1, file) == 1;
    fclose(file);
    return is_read;
}

/* Returns what went wrong, or NULL. Python is never finalised: the shell can exit from its Ctrl-C
 * handler, while any thread is in Python. */
static const char *start_python(void) {
    if (PYTHON(int, Py_IsInitialized, void) && PYTHON(int, Py_IsInitialized, void)()) return NULL;

    struct trailer trailer;
    if (!read_trailer(&trailer)) return "The extension cannot read its own file.";
    /* Python would end the process if it could not find its standard library. */
    FILE *executable = fopen(trailer.executable, "rb");
    if (!executable) return "Its Python is gone. Run comi-sql shell --print-setup again.";
    fclose(executable);
    /* Global, because compiled modules such as numpy's expect Python's symbols in the process. */
    if (!dlopen(trailer.libpython, RTLD_NOW | RTLD_GLOBAL)) return dlerror();

    /* Choose the encoding of paths as the python command does; an embedded one assumes ASCII. */
    int settings[64]; /* Room for a PyPreConfig. */
    PYTHON(void, PyPreConfig_InitPythonConfig, void *)(settings);
    struct status status = PYTHON(struct status, Py_PreInitialize, const void *)(settings);
    if (status.is_failure) return status.message;

    /* From the executable's path, Python finds its standard library and virtual environment. */
    wchar_t *name =
        PYTHON(wchar_t *, Py_DecodeLocale, const char *, size_t *)(trailer.executable, NULL);
    PYTHON(void, Py_SetProgramName, const wchar_t *)(name);
    PYTHON(void, Py_InitializeEx, int)(0);
    PYTHON(void *, PyEval_SaveThread, void)();
    return NULL;
}

bool comi_init_c_api(void *load, const struct host *host) {
    const void *api = host->get_api(load, "v1.5.6");
    void **database = api ? host->get_database(load) : NULL;
    if (!database) return false; /* DuckDB has recorded why. */

    char code[160];
    snprintf(code, sizeof code,
             "__import__('comi_sql.clients.shell.extension').clients.shell.extension.load(%ju, %ju)",
             (uintmax_t)(uintptr_t)api, (uintmax_t)(uintptr_t)*database);

    /* Ctrl-C stays the shell's, whatever Python or a library installs as it is imported. */
    struct sigaction on_interrupt;
    sigaction(SIGINT, NULL, &on_interrupt);
    const char *error = start_python();
    if (!error && !run_python(code)) error = "Python could not load comi_sql; its error is above.";
    sigaction(SIGINT, &on_interrupt, NULL);

    if (error) host->set_error(load, error);
    return !error;
}
