use rule generate as train with:
    output:
        manifest("train"),
    log:
        log_of("train"),
    priority: 1


use rule generate as evaluate with:
    output:
        manifest("evaluate"),
    log:
        log_of("evaluate"),
    priority: 2
