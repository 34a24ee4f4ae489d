# Compute nodes often have no network.
localrules:
    download,


use rule generate as download with:
    output:
        manifest("download"),
    log:
        log_of("download"),
    priority: 3


use rule generate as load with:
    output:
        manifest("load"),
    log:
        log_of("load"),
    priority: 3


use rule generate as pretrain with:
    output:
        manifest("pretrain"),
    log:
        log_of("pretrain"),
    priority: 3


use rule generate as encode with:
    output:
        manifest("encode"),
    log:
        log_of("encode"),
    priority: 3
