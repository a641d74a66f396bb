/* Built for WASI. Its arguments are pairs of a step and its operand; a step that fails prints "!".
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MIB ((size_t)1 << 20)

static int print(const char *text)
{
    return printf("[%s]", text ? text : "");
}

static int print_variable(const char *name)
{
    return print(getenv(name));
}

static int print_file(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "r");
    if (!file)
        return -1;
    for (int byte; (byte = getc(file)) != EOF;)
        putchar(byte);
    return fclose(file);
}

static int append(const char *path)
{
    FILE *file = fopen(path, "a");
    if (!file)
        return -1;
    fputs("written", file);
    return fclose(file);
}

static int make_folder(const char *path)
{
    return mkdir(path, 0755);
}

static int move(const char *path)
{
    return rename(path, "renamed");
}

static int leave(const char *code)
{
    exit((int)strtol(code, NULL, 10));
}

static int spin(const char *unused)
{
    for (volatile bool forever = true; forever;)
        continue;
    return 0;
}

static int fill(const char *path)
{
    static char block[MIB];
    FILE *file = fopen(path, "w");
    for (int i = 0; file && i < 50; i++)
        fwrite(block, 1, sizeof block, file);
    return file ? fclose(file) : -1;
}

static int take(const char *megabytes)
{
    static char *volatile taken;
    size_t size = strtoul(megabytes, NULL, 10) * MIB;
    char *memory = taken = malloc(size);
    for (size_t i = 0; memory && i < size; i++)
        memory[i] = (char)(i * 7);
    return taken ? 0 : -1;
}

static const struct {
    const char *name;
    int (*run)(const char *operand);
} steps[] = {
    { "print", print },   { "env", print_variable }, { "read", print_file }, { "write", append },
    { "remove", remove }, { "mkdir", make_folder },  { "move", move },       { "exit", leave },
    { "spin", spin },     { "fill", fill },          { "take", take },
};

int main(int argc, char **argv)
{
    for (int at = 1; at + 1 < argc; at += 2)
        for (size_t i = 0; i < sizeof steps / sizeof steps[0]; i++)
            if (strcmp(argv[at], steps[i].name) == 0 && steps[i].run(argv[at + 1]) < 0)
                putchar('!');
    return 0;
}
