use rule generate as summarise with:
    output:
        manifest("summarise"),
    log:
        log_of("summarise"),


use rule generate as draw with:
    output:
        manifest("draw"),
    log:
        log_of("draw"),
